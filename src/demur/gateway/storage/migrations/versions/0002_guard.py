"""What `serve --guard` stores besides a decision, and what a verdict needs."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    dropped = sa.Column("dropped", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("demur_ledgers", dropped)
    op.add_column("demur_ledgers", sa.Column("broken", sa.Text))
    for name in ("reply", "unchecked", "asked"):
        op.add_column("demur_decisions", sa.Column(name, sa.String))
    op.add_column("demur_decisions", sa.Column("part", sa.Integer))
    op.create_index("demur_by_reply", "demur_decisions", ["reply"])
    op.drop_index("demur_by_ledger")
    counted = ["ledger", "number", "outcome", "score", "cost", "unchecked", "part"]
    op.create_index("demur_by_ledger", "demur_decisions", counted)
