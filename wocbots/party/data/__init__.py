"""A party's own table: where it comes from, and the checks on each new copy."""
