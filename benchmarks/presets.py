"""Changes a preset's private settings for a while, to measure what each is worth."""

from contextlib import AbstractContextManager
from dataclasses import replace
from unittest.mock import patch

from tirc._search.presets import PRESETS


def changed(preset: str, **settings: object) -> AbstractContextManager:
    usual = PRESETS[preset]
    return patch.dict(PRESETS, {preset: lambda *shape: replace(usual(*shape), **settings)})
