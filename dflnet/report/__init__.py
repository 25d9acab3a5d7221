"""`dflnet report`: a page, figures and tables from the folder of a run or a sweep."""
