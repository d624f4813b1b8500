"""Word files. python-docx opens them, and their XML is read here, since it leaves out much."""
