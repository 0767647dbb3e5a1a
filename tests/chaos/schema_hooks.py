"""Loaded by Schemathesis, whose own YAML reader stops the run at a second document."""

import schemathesis
import yaml
from schemathesis.core.media_types import YAML_MEDIA_TYPES


@schemathesis.deserializer(*YAML_MEDIA_TYPES)
def documents(context, response):
    return list(yaml.safe_load_all(response.content))
