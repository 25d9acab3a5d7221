"""All that a user's own part subclasses or is handed, in one place."""

from dflnet.attacks.base import Attack, Victim
from dflnet.data.base import Data, Dataset, Examples, Partition
from dflnet.defenses.base import Defense, Selector, View
from dflnet.learning.batches import Batch
from dflnet.models.base import Model
from dflnet.placement.base import Placement, Site
from dflnet.protocols.base import Protocol
from dflnet.protocols.inbox import Inbox
from dflnet.protocols.participant import Participant
from dflnet.topology.base import Topology

__all__ = [
    "Attack", "Batch", "Data", "Dataset", "Defense", "Examples", "Inbox", "Model", "Participant", "Partition",
    "Placement", "Protocol", "Selector", "Site", "Topology", "Victim", "View",
]  # fmt: skip
