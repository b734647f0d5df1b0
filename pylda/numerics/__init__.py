"""Arrays in, arrays out: nothing here knows about pandas, labels or formulas."""
