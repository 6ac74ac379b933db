#!/usr/bin/env python3
"""Applies the cluster's NetworkPolicies with nftables, for a node whose network plugin does not.

It knows the parts of the API that the chart uses, and stops at any other. Like some real plugins, it
learns of a pod only after the pod has started.
"""

import json
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]
PATHS = {"pods": "/api/v1/pods", "policies": "/apis/networking.k8s.io/v1/networkpolicies"}


def selects(selector: Object, labels: dict[str, str]) -> bool:
    wanted = [(key, [value]) for key, value in selector.get("matchLabels", {}).items()]
    for expression in selector.get("matchExpressions", []):
        assert expression["operator"] == "In", expression
        wanted.append((expression["key"], expression["values"]))
    return all(labels.get(key) in values for key, values in wanted)


def addresses(peer: Object, policy: Object, pods: list[Object]) -> Iterator[str]:
    assert "ipBlock" not in peer, peer
    label = "kubernetes.io/metadata.name"
    namespaces = peer.get("namespaceSelector", {"matchLabels": {label: policy["metadata"]["namespace"]}})
    for pod in pods:
        metadata = pod["metadata"]
        in_namespace = selects(namespaces, {label: metadata["namespace"]})
        if in_namespace and selects(peer.get("podSelector", {}), metadata.get("labels", {})):
            yield pod["status"]["podIP"]


def allowances(rule: Object, peers: str, field: str, policy: Object, pods: list[Object]) -> list[str]:
    ports = [f"{port['protocol'].lower()} dport {port['port']}" for port in rule.get("ports", [])] or [""]
    others = [f"ip {field} {address}" for peer in rule.get(peers, []) for address in addresses(peer, policy, pods)]
    return [f"{other} {port}" for other in (others if peers in rule else [""]) for port in ports]


def chain(direction: str, policies: list[Object], pods: list[Object]) -> str:
    own, other, peers = ("daddr", "saddr", "from") if direction == "Ingress" else ("saddr", "daddr", "to")
    allowed, denied = [], []
    for policy in policies:
        spec = policy["spec"]
        if direction not in spec["policyTypes"]:
            continue
        for address in addresses({"podSelector": spec["podSelector"]}, policy, pods):
            denied.append(f"ip {own} {address} drop")
            for rule in spec.get(direction.lower(), []):
                allowed += [f"ip {own} {address} {it} return" for it in allowances(rule, peers, other, policy, pods)]
    return "\n".join([f"chain {direction} {{", *allowed, *denied, "}"])


def ruleset(policies: list[Object], pods: list[Object]) -> str:
    pods = [pod for pod in pods if pod["status"].get("podIP") and pod["status"]["phase"] in ("Pending", "Running")]
    replies = "ct state established,related accept"
    return f"""
        table ip policies
        delete table ip policies
        table ip policies {{
            {chain("Ingress", policies, pods)}
            {chain("Egress", policies, pods)}
            chain forward {{ type filter hook forward priority 0; {replies}; jump Egress; jump Ingress; }}
            chain input {{ type filter hook input priority 0; {replies}; jump Egress; }}
        }}
    """


def watch(path: str, objects: dict[str, Object], changed: threading.Event) -> None:
    # Version 0 is served from the API server's cache. The latest would need a newer etcd than the check has.
    command = ["kubectl", "get", "--raw", f"{path}?watch=true&resourceVersion=0&timeoutSeconds=86400"]
    for line in subprocess.Popen(command, stdout=subprocess.PIPE).stdout or []:
        event = json.loads(line)
        uid = event["object"]["metadata"]["uid"]
        objects[uid] = event["object"]
        if event["type"] == "DELETED":
            del objects[uid]
        changed.set()


def main() -> None:
    known: dict[str, dict[str, Object]] = {kind: {} for kind in PATHS}
    changed = threading.Event()
    for kind, path in PATHS.items():
        threading.Thread(target=watch, args=(path, known[kind], changed), daemon=True).start()
    while changed.wait():
        changed.clear()
        rules = ruleset(list(known["policies"].values()), list(known["pods"].values()))
        subprocess.run(["nft", "--file", "-"], input=rules, text=True, check=True)


if __name__ == "__main__":
    main()
