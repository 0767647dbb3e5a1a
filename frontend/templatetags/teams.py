"""Wording for the pages of teams."""

from django import template

from devices.models import Team
from devices.teams.queries import losses

register = template.Library()


@register.simple_tag
def team_deletion(name: str) -> str:
    """The question to ask an administrator before deleting a team."""
    team = Team.objects.filter(name=name).first()
    lost = "".join(f" {loss}." for loss in losses.of_team(team)) if team else ""
    question = f"Delete {name}? Its pods keep running, and its device-hours are kept."
    return f"{question} These go with it.{lost}" if lost else question
