"""Ledgers and decisions. A revision's number is the database's format version."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "demur_ledgers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("ledger", sa.Text, nullable=False),
    )
    op.create_table(
        "demur_decisions",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("ledger", sa.String, sa.ForeignKey("demur_ledgers.id"), nullable=False),
        sa.Column("outcome", sa.String, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("score", "cost")),
        sa.Column("audited", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Boolean) for name in ("review_open", "mark_open")),
        *(sa.Column(name, sa.Text) for name in ("review", "mark")),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("assessment", sa.Text),
        sa.Column("question", sa.Text, nullable=False),
    )
    for name, columns in {
        "age": ["at"],
        "ledger": ["ledger", "number", "outcome", "score", "cost"],
        "audit": ["ledger", "audited", "number"],
        "review": ["review_open", "number"],
        "mark": ["mark_open", "number"],
    }.items():
        op.create_index(f"demur_by_{name}", "demur_decisions", columns)
