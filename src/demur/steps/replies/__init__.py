"""Reply parsers. Each returns what a reply says, or raises `Unreadable`; none guesses."""
