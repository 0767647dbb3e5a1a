"""A lab that Slotboard watches, and the scenario that several tests run on it."""

from contextlib import ExitStack, contextmanager

from . import ROOT
from .manifests import agent_kubeconfig
from .polling import eventually
from .slotboard import Agent, Server

RUNAWAY = ROOT / "tests/data/scenarios/runaway"
PODS = "/api/v1/namespaces/default/pods"


@contextmanager
def watched(lab):
    """A server on the lab, once every node's agent has been heard."""
    with ExitStack() as stack:
        for node in lab.nodes:
            stack.enter_context(Agent(node, agent_kubeconfig(lab, node.name), interval=0.25))
        server = stack.enter_context(Server(kubeconfig=lab.kubeconfig))
        eventually(
            lambda: len(server.results("nodes/", agent="fresh")) == len(lab.nodes), timeout=120
        )
        yield server
