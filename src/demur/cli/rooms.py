"""What `demur serve` puts into the gateway."""

from demur.desk.room import add_desk
from demur.gateway.app import Room
from demur.gateway.routes.chat import add_chat
from demur.gateway.settings import ServerSettings
from demur.guard.routes import add_guard


def rooms_for(options: ServerSettings) -> list[Room]:
    return [add_guard if options.guard else add_chat, add_desk]
