"""The tables as they are now. A change to them needs a new file in migrations/versions."""

import sqlalchemy as sa

metadata = sa.MetaData()

ledgers = sa.Table(
    "demur_ledgers",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("ledger", sa.Text, nullable=False),
    # Replies that shadow mode had no room or time to check.
    sa.Column("dropped", sa.BigInteger, nullable=False, server_default="0"),
    # What showed the policy's promise to be broken. It outlives the decisions behind it.
    sa.Column("broken", sa.Text),
)

# People's and models' words are kept inside JSON, because PostgreSQL's text cannot hold a NUL.
decisions = sa.Table(
    "demur_decisions",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.String, nullable=False, unique=True),
    # Seconds since 1970.
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("ledger", sa.String, sa.ForeignKey(ledgers.c.id), nullable=False),
    sa.Column("outcome", sa.String, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("cost", sa.Double),
    sa.Column("audited", sa.Boolean, nullable=False),
    # True while it waits for a verdict, false once it has one, and null if it needs none.
    sa.Column("review_open", sa.Boolean),
    sa.Column("mark_open", sa.Boolean),
    sa.Column("review", sa.Text),
    sa.Column("mark", sa.Text),
    sa.Column("decision", sa.Text, nullable=False),
    # Only in the audit sample. It holds the candidate, also where that was withheld.
    sa.Column("assessment", sa.Text),
    sa.Column("question", sa.Text, nullable=False),
    # Of a guarded reply: a digest of the id that the upstream gave it, and why it was not checked.
    sa.Column("reply", sa.String),
    sa.Column("unchecked", sa.String),
    # The question's full fingerprint, and the place of the policy's part that it falls in.
    sa.Column("asked", sa.String),
    sa.Column("part", sa.Integer),
    sa.Index("demur_by_reply", "reply"),
    sa.Index("demur_by_age", "at"),
    sa.Index(
        "demur_by_ledger", "ledger", "number", "outcome", "score", "cost", "unchecked", "part"
    ),
    sa.Index("demur_by_audit", "ledger", "audited", "number"),
    sa.Index("demur_by_review", "review_open", "number"),
    sa.Index("demur_by_mark", "mark_open", "number"),
)
