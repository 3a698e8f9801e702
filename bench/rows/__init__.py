"""Each public function here measures one row, and returns its Result."""
