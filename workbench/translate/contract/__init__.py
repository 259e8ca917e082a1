"""Works out what the caller of an unsafe launcher must see to."""
