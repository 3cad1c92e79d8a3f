"""Reports and exports.

`contents` reads the books into the sections of `model`, `catalog` names each report, and `writers` turns any
of them into a file.
"""
