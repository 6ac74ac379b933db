"""Writes prices.json and LICENSE in this folder from the installed genai-prices package.

A cap needs a price that no call exceeds. So where the package has several prices for a model (by the hour, from a later
date, or in more than two tiers) the dearest is taken, and a model that bills for more than its tokens is left out.
"""

import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from genai_prices import types
from genai_prices.data import providers

FOLDER = Path(__file__).parent
# The package's name for a vendor, then Triyoke's, then the hosts of its API.
VENDORS = [
    ("anthropic", "anthropic", ["api.anthropic.com"]),
    ("openai", "openai", ["api.openai.com"]),
    ("google", "gemini", ["generativelanguage.googleapis.com"]),
    ("openrouter", "openrouter", ["openrouter.ai"]),
    ("cerebras", "cerebras", ["api.cerebras.ai"]),
    ("deepseek", "deepseek", ["api.deepseek.com"]),
    ("fireworks", "fireworks", ["api.fireworks.ai"]),
    ("groq", "groq", ["api.groq.com"]),
    ("minimax", "minimax", ["api.minimax.io"]),
    ("mistral", "mistral", ["api.mistral.ai"]),
    ("moonshotai", "moonshot", ["api.moonshot.ai"]),
    ("together", "together", ["api.together.xyz"]),
    ("x-ai", "xai", ["api.x.ai"]),
    ("zai", "zai", ["api.z.ai"]),
]
RATES = ["input", "output", "cache_read", "cache_write"]
# Charges for things that Triyoke never asks for. Any other charge makes a model's price unknown.
UNUSED = {
    "cache_write_1h_mtok",
    "web_searches_kcount",
    "storage_searches_kcount",
    "input_audio_mtok",
    "cache_audio_read_mtok",
}
# GPT-5 and later keep this much of a large window for the reply.
GPT_OUTPUT = 128_000


def names_in(clause: Any) -> Iterator[str]:
    for part in getattr(clause, "or_", []):
        yield from names_in(part)
    for kind in ("equals", "starts_with", "contains"):
        if hasattr(clause, kind):
            yield getattr(clause, kind)


def whole_names(provider: types.Provider, model: types.ModelInfo) -> list[str]:
    """Only whole names, since a prefix would give a new and dearer model the price of an old one."""
    names = {name.lower() for name in [model.id, *names_in(model.match)]}
    names = {name for name in names if not name.endswith((":batch", "-", "@", ":", "/", "."))}
    return sorted(name for name in names if provider.find_model(name) is model)


def prices_from(today: datetime, model: types.ModelInfo) -> list[dict[str, Any]]:
    """Every set of prices that applies at some time from today on."""
    moments = [today + timedelta(minutes=minutes) for minutes in range(0, 24 * 60, 30)]
    for conditional in model.prices if isinstance(model.prices, list) else []:
        if isinstance(conditional.constraint, types.StartDateConstraint):
            moments.append(max(today, datetime.combine(conditional.constraint.start_date, time(), UTC)))
    return [{key: rate for key, rate in vars(model.get_prices(at)).items() if rate is not None} for at in moments]


def base(rate: Any) -> Decimal:
    return rate.base if isinstance(rate, types.TieredPrices) else rate


def tiers(rate: Any) -> list[types.Tier]:
    return rate.tiers if isinstance(rate, types.TieredPrices) else []


def price_of(today: datetime, model: types.ModelInfo) -> dict[str, Any] | None:
    listed = prices_from(today, model)
    charges = {key for prices in listed for key in prices} - UNUSED
    if not charges and model.id.endswith(":free"):
        return {"input": 0, "output": 0}
    if not {"input_mtok", "output_mtok"} <= charges <= {f"{name}_mtok" for name in RATES}:
        return None

    price: dict[str, Any] = {}
    factors = {"input_factor": 1.0, "output_factor": 1.0}
    starts = []
    for name in RATES:
        rates = [prices[f"{name}_mtok"] for prices in listed if f"{name}_mtok" in prices]
        if not rates:
            continue
        dearest = max(map(base, rates))
        price[name] = float(dearest)
        for tier in (tier for rate in rates for tier in tiers(rate) if tier.price > dearest):
            if not dearest:
                return None
            factor = "output_factor" if name == "output" else "input_factor"
            factors[factor] = max(factors[factor], math.ceil(tier.price / dearest * 1000) / 1000)
            starts.append(tier.start)
    # Some vendors list only what a cache write costs on top of the input.
    if price.get("cache_write", math.inf) < price["input"]:
        price["cache_write"] = round(price["cache_write"] + price["input"], 6)
    if starts:
        price["long_context"] = {"above": min(starts), **factors}
    return price


def window_of(model: types.ModelInfo) -> int | None:
    window = model.context_window
    if window and window >= 400_000 and re.match(r"(openai/)?gpt-[5-9]", model.id):
        return window - GPT_OUTPUT
    return window


def listings(today: datetime, provider: types.Provider) -> Iterator[str]:
    for model in provider.models:
        names = whole_names(provider, model)
        price = price_of(today, model)
        if names and price:
            yield json.dumps({"names": names, "window": window_of(model), "price": price}, separators=(",", ":"))


def main() -> None:
    package = distribution("genai-prices")
    today = datetime.combine(datetime.now(UTC).date(), time(), UTC)
    by_id = {provider.id: provider for provider in providers}
    vendors = []
    for source, name, hosts in VENDORS:
        models = ",\n".join(listings(today, by_id[source]))
        vendors.append(f'{{"name":"{name}","hosts":{json.dumps(hosts)},"models":[\n{models}\n]}}')
    credit = f"genai-prices {package.version}, by Pydantic Services Inc. and its contributors, under the MIT License"
    body = ",\n".join(vendors)
    text = f'{{"source":"{credit}","made":"{today.date()}","vendors":[\n{body}\n]}}\n'
    (FOLDER / "prices.json").write_text(text, encoding="utf-8")
    licence = package.read_text("licenses/LICENSE")
    if licence is None:
        raise SystemExit("genai-prices no longer ships licenses/LICENSE; check its terms before using its data")
    (FOLDER / "LICENSE").write_text(licence, encoding="utf-8")


if __name__ == "__main__":
    main()
