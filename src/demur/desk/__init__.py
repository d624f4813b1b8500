"""Where people work: the review page, its routes, the queue, the audit and its verdict."""
