import re

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dflnet.data import table
from dflnet.data.base import DataRequest
from dflnet.data.table import TableDataset
from dflnet.errors import InputError, SettingError
from dflnet.progress import silent


def flows(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": rng.permutation(10**5)[:rows],
            "device": rng.choice(["cam", "door", "plug"], rows),
            "size": rng.normal(2000, 500, rows).round(2),
            "delay": np.where(rng.random(rows) < 0.1, np.nan, rng.exponential(3, rows).round(4)),
            "protocol": rng.choice(["tcp", "udp", "icmp", None], rows),
            "remark": [f"seen at gate {row}, twice" for row in range(rows)],
            "attack": rng.choice(["None", "dos", "scan"], rows),
        }
    )


@pytest.fixture
def load(tmp_path):
    def save(content, name):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    def load(train, test=None, label="attack", validation=False, column=None, name="t.csv", **settings):
        if test is not None:
            settings["test_path"] = save(test, "test.csv")
        dataset = TableDataset(path=save(train, name), label=label, **settings)
        return dataset.load_for(DataRequest(validation, column), silent)

    return load


def assert_same(data, other):
    for ours, theirs in zip(data.content(), other.content(), strict=True):
        np.testing.assert_equal(ours, theirs)


def test_columns_are_encoded_as_scikit_learn_does_it(load):
    train, test = flows(), flows(50, 1)
    test.loc[0, "protocol"] = "sctp"
    data = load(train, test[test.columns[::-1]], column="device")
    numbers = ["size", "delay"]
    scaler = StandardScaler().fit(train[numbers])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(train[["protocol"]].fillna(""))
    for part, frame in ((data.train, train), (data.test, test)):
        scaled = scaler.transform(frame[numbers].fillna(train[numbers].median()))
        expected = np.hstack([scaled, encoder.transform(frame[["protocol"]].fillna(""))])
        np.testing.assert_allclose(part.inputs, expected, atol=1e-6)
        assert np.array(data.class_names)[part.labels].tolist() == frame["attack"].tolist()
    assert data.test_groups.tolist() == test["device"].tolist()
    fates = dict(data.columns)
    assert all(fates[name].startswith("left out: an id") for name in ("'id'", "'remark'"))
    assert "all zeros in 1 row" in fates["'protocol'"]
    assert sum("is left out" in note for note in data.notes) == 2


SAVED = {
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "excel": lambda frame: frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t", na_rep="NA").encode("utf-16"),
    "title": lambda frame: "Flows,,,,,,\n,,,,,,\n" + frame.to_csv(index=False).replace("\n", "\n,,,,,,\n", 9),
    "misspelt": lambda frame: (
        frame.to_csv(index=False)
        .replace("plug", "PLUG", 1)
        .replace("dos", "dos.", 1)
        .replace("tcp", "ｔｃｐ", 1)
    ),
    "index": lambda frame: frame.to_csv(na_rep="#N/A"),
    "unlabelled": lambda frame: frame.to_csv(index=False) + "7,cam,1,1,tcp,x,\n8,cam,1,1,tcp,x,NA\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_data(load, form):
    assert_same(load(SAVED[form](flows())), load(flows()))


def test_parquet_and_a_file_with_no_header_give_the_same_data(load):
    clean = load(flows(), drop=["id"], column="device")
    assert_same(load(flows().to_parquet(), name="t.parquet", column="device"), clean)
    assert_same(load(flows().to_csv(index=False, header=False), label=6, drop=[0], column=1), clean)


@pytest.mark.parametrize("validation", [False, True])
@pytest.mark.parametrize("label", ["attack", "target"])
def test_no_test_or_validation_row_reaches_training_or_the_scaling(load, validation, label):
    frame = flows().assign(target=np.random.default_rng(2).normal(size=200))
    frame.insert(0, "row", np.arange(200))
    settings = {"label": label, "numbers": ["row"], "column": "device"}

    def rows_of(data):
        mean, deviation = map(float, re.findall(r"[\d.]+", data.columns[0][1]))
        return [set(np.rint(part.inputs[:, 0] * deviation + mean)) for part in (data.train, data.test)]

    data = load(frame, validation=validation, **settings)
    trained, evaluated = rows_of(data)
    unused = rows_of(load(frame, **settings))[1] if validation else set()
    assert sorted([*trained, *evaluated, *unused]) == list(range(200))
    assert len(evaluated) == pytest.approx(32 if validation else 40, abs=2)

    frame.loc[~frame.row.isin(trained), ["size", "delay", "protocol", "remark"]] = [1e30, -5, "new", "same"]
    changed = load(frame, validation=validation, **settings)
    np.testing.assert_array_equal(changed.train.inputs, data.train.inputs)
    assert (changed.test.inputs[:, 1] == 1e6).all()


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        (np.arange(200) % 2 * 2 - 1, "classification", 2),
        (np.arange(200) % 30 + 1.0, "classification", 30),
        (np.arange(200) % 2 == 0, "classification", 2),
        (np.arange(200) % 70 * 3 + 25, "regression", 1),
        (np.arange(200) % 4 / 2, "regression", 1),
    ],
)
def test_the_task_is_told_from_the_labels(load, labels, task, classes):
    data = load(flows().assign(attack=labels))
    assert (data.task, data.classes) == (task, classes)


def test_the_config_overrules_each_guess(load):
    frame = flows().assign(port=np.arange(200) % 3 * 443, attack=np.arange(200) % 4 / 2)
    data = load(frame, task="classification", categories=["port", "remark"], numbers=["id"])
    fates = dict(data.columns)
    assert data.class_names == ("0", "0.5", "1", "1.5")
    assert fates["'port'"].startswith("3 categories")
    assert fates["'remark'"].startswith("the commonest 100 of 160")
    assert fates["'id'"].startswith("number")


def test_row_numbers_constants_and_infinity_do_not_reach_the_model(load):
    frame = flows()[["size", "attack"]].assign(n=np.arange(200), same=3, empty=None)
    frame.loc[:9, "size"] = np.inf
    data = load(frame)
    assert data.train.shape == (1,)
    assert np.abs(data.train.inputs).max() < 5


def test_a_class_that_only_the_test_file_has_is_noted(load):
    test = flows(50, 1)
    test.loc[:4, "attack"] = "worm"
    data = load(flows(), test)
    assert data.class_names == ("None", "dos", "scan", "worm")
    assert any("'worm', but 10.0%" in note for note in data.notes)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (None, {"label": "atack"}, r"label: .*no column 'atack'. The header has 'attack'"),
        (None, {"drop": ["attack"]}, "drop: 'attack' is already named by `label`"),
        (None, {"label": "remark"}, "'remark' has 200 different texts in 200 rows"),
        (None, {"column": "host"}, "no column 'host'"),
        (None, {"task": "regression"}, r"t\.csv:\d+: '\w+' in 'attack' is not a number"),
        (None, {"drop": ["device", "size", "delay", "protocol"]}, "no column is left"),
        (None, {"test": flows().drop(columns="size")}, r"test_path: .*test\.csv: there is no column 'size'"),
        (None, {"test": flows().assign(attack=lambda f: f.attack + "_2")}, "Label both alike"),
        (("size", "12 kB"), {}, r"t\.csv:9: '12 kB' in 'size' is not a number"),
    ],
)
def test_what_is_wrong_is_named(load, change, settings, message):
    frame = flows().astype(object)
    if change:
        frame.loc[7, change[0]] = change[1]
    with pytest.raises(InputError, match=message):
        load(frame, **settings)


def test_inputs_past_the_limit_are_refused_before_they_are_made(load, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 1000)
    with pytest.raises(SettingError, match="the limit is 1,000"):
        load(flows())


DAYS = pd.Timestamp("2024-01-30") + pd.to_timedelta(np.arange(200) % 4, "D")
SECONDS = (DAYS - pd.Timestamp("1970-01-01")).total_seconds().astype(int)


@pytest.mark.parametrize(
    ("name", "dates"),
    [
        *(("when", DAYS.strftime(form)) for form in ("%Y-%m-%d", "%d.%m.%Y %H:%M", "%m/%d/%y", "%d %b %Y")),
        ("Date", (DAYS - pd.Timestamp("1899-12-30")).days),
        ("start_day", DAYS.strftime("%Y%m%d")),
        ("ts", SECONDS + 0.25),
        ("createdAt", SECONDS * 1000),
    ],
)
def test_a_date_is_left_out_however_it_is_written(load, name, dates):
    data = load(flows().assign(**{name: dates}))
    assert_same(data, load(flows()))
    assert any(note.startswith(f"'{name}' is left out") for note in data.notes)


def test_amounts_are_no_dates_and_a_date_can_be_asked_for(load):
    amounts = 40_000 + np.arange(200) % 7
    frame = flows().assign(candidate_pay=amounts, time=amounts / 1000, date=amounts)
    fates = dict(load(frame, numbers=["date"]).columns)
    assert all(fates[name].startswith("number") for name in ("'candidate_pay'", "'time'", "'date'"))


@pytest.mark.parametrize("hosts", [range(147, 151), range(96, 136)])
def test_ip_addresses_are_categories_and_show_no_decimal_mark(load, hosts):
    addresses, sizes = (
        [f"192.168.100.{host}" for host in np.resize(hosts, 200)],
        np.resize(["1.125", "20"], 200),
    )
    frame = pd.DataFrame({"source": addresses, "size": sizes, "attack": flows()["attack"]})
    fates = dict(load(frame.to_csv(sep="\t", index=False), frame).columns)
    assert fates["'source'"].startswith(f"{len(hosts)} categories")
    assert fates["'size'"].startswith(f"number, scaled from mean {(1.125 + 20) / 2}")


def test_a_test_file_has_the_decimal_mark_of_the_training_file(load):
    data = load("size;delay;attack\n1.000;0,5;a\n3.000;1,5;b\n", "size;delay;attack\n4.000;2;a\n")
    assert data.test.inputs.tolist() == [[2, 2]]


def diagnoses(*codes):
    return "age,code\n" + "".join(f"{20 + row * 7 % 53}.5,{codes[row % len(codes)]}\n" for row in range(60))


def test_codes_that_are_one_number_are_not_merged_silently(load):
    with pytest.raises(SettingError, match=r"has both 250\.1 and 250\.10\. If they are one class"):
        load(diagnoses("250.1", "250.10", "401.9"), label="code", task="classification")
    with pytest.raises(SettingError, match=r"has both 250 and 250\.00"):
        load(diagnoses("250", "250.0", "250.00", "401.9"), label="code", task="classification")
    apart = load(diagnoses("E250.1", "E250.10", "E401.9"), label="code")
    assert apart.class_names == ("E250.1", "E250.10", "E401.9")


def test_fractional_classes_match_between_files_that_write_them_differently(load):
    train, test = diagnoses("0.5", "1", "", "1.5"), diagnoses("1.50", "1.00", "0.50")
    data = load(train, test, label="code", task="classification")
    assert data.class_names == ("0.5", "1", "1.5")
    assert data.train.labels.tolist() == [0, 1, 2] * 15 and data.test.labels.tolist() == [2, 1, 0] * 20


def test_a_copy_of_the_training_file_is_no_test_set(load):
    with pytest.raises(SettingError, match="the training file, or a copy"):
        load(flows(), flows())


def test_a_parquet_folder_is_no_test_set_for_itself(tmp_path):
    folder = tmp_path / "flows.parquet"
    folder.mkdir()
    flows().to_parquet(folder / "part-0.parquet")
    with pytest.raises(SettingError, match="the training file"):
        TableDataset(path=folder, test_path=folder, label="attack").load(silent)


@pytest.mark.parametrize(
    ("codes", "names"),
    [
        (["1.000", "2.000"], ("1", "2")),
        (["1.125", "2.250"], ("1.125", "2.25")),
        (["2.5%", "5%"], ("2.5%", "5%")),
    ],
)
def test_classes_may_have_three_decimals_or_be_percentages(load, codes, names):
    text = diagnoses(*codes).replace(".5,", ",")
    assert load(text, label="code", task="classification").class_names == names
