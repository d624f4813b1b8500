"""What outlives a purge, shadow mode's draws and losses, and an item for each waiting request."""

import json

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_DATE_AN_EVENT = """
    UPDATE demur_outbox SET at = coalesce((SELECT at FROM demur_decisions WHERE id = :first), 0)
    WHERE id = :id
"""
_COPY_HISTORY = """
    INSERT INTO demur_history (decision, worklist, change)
    SELECT other.number, step.worklist, step.change
    FROM demur_history step
    JOIN demur_decisions holder ON holder.number = step.decision
    JOIN demur_decisions other ON other.item = holder.item AND other.number <> holder.number
    WHERE step.worklist = 'review' AND holder.review_open
    ORDER BY step.number
"""


def upgrade() -> None:
    op.add_column("demur_ledgers", sa.Column("purged", sa.Text))
    op.add_column("demur_outbox", sa.Column("at", sa.Double))
    for name in ("draw", "share"):
        op.add_column("demur_decisions", sa.Column(name, sa.Double))
    op.create_table(
        "demur_tallies",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("ledger", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("outcome", sa.String, nullable=False),
        sa.Column("part", sa.Integer),
        sa.Column("correct", sa.Boolean),
        *(sa.Column(name, sa.Double) for name in ("mark_at", "draw", "share")),
    )
    op.create_index("demur_tallies_by_ledger", "demur_tallies", ["ledger", "number"])
    op.create_table(
        "demur_shadows",
        sa.Column("process", sa.String, primary_key=True),
        sa.Column("ledger", sa.String, nullable=False),
        sa.Column("waiting", sa.Integer, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
    )
    connection = op.get_bind()
    for id, body in connection.exec_driver_sql("SELECT id, body FROM demur_outbox").all():
        if ids := json.loads(body)["data"].get("ids"):
            connection.execute(sa.text(_DATE_AN_EVENT), {"first": ids[0], "id": id})
    # Nothing stored says whether the requests in one item came from one user.
    op.execute(_COPY_HISTORY)
    op.execute("UPDATE demur_decisions SET item = id, request = id WHERE review_open")
    op.execute(
        "UPDATE demur_decisions SET request = item WHERE NOT review_open AND reusable IS NOT true"
    )
