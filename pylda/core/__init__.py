"""What most rules use. Arrays in and arrays out: nothing here knows about pandas, labels or formulas."""
