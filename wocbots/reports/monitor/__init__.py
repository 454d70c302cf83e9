"""The report of `monitor`, as tables and as charts."""
