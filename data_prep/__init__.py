"""Downloads, verifies and extracts VOC2012, SBD and the MCG proposals: `python -m data_prep`."""
