"""One action to a file, named for its class: `ManualJournal` is in `manual_journal.py`."""
