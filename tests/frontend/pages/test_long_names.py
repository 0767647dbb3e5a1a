"""The longest names leave every column in view."""

from devices.models import Cluster, Device, Role
from devices.repairs.services import rounds as reconciler
from frontend.navigation import TABS
from tests.support.bindings import body
from tests.support.browser import screenshot
from tests.support.fleet import GPU, Fleet, configuration, instance, pod
from tests.support.site import make_token, make_user
from tests.support.teams import add_team

from .reading import LISTS

HIDDEN = """[document.documentElement, ...document.querySelectorAll(".table-scroll")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => `${each.ariaLabel ?? each.tagName}: ${each.scrollWidth - each.clientWidth}px`)"""


def long(word, length=100):
    return (word * length)[:length]


def test_no_list_hides_a_column(site, page, api):
    Fleet("other")
    fleet = Fleet(cluster := long("cluster"))
    node, name, space, akri = long("node"), long("pod"), long("space", 63), long("cam", 51)
    camera, resource = f"{akri}-3fa2c1", f"{long('vendor', 36)}/{long('fpga', 63)}"
    fleet.add_node(node, {GPU: {long("gpu"): 0}, resource: {"fpga-0": 0}})
    blocked = instance(camera, [node], {f"{camera}-0": ""}, capacity=2, namespace=space)
    fleet.put(configuration(akri, namespace=space), blocked)
    add_team(team := long("team"), {GPU: 1, resource: 1}, space, cluster=cluster)
    holder = pod(name, namespace=space, gpus=1, limits={resource: 1}, owner=("Deployment", name))
    fleet.run(holder, node, devices={GPU: [long("gpu")], resource: ["fpga-0"]}, cpus=[2])
    reconciler.reconcile_due(Cluster.objects.get(name=cluster).pk)
    device = Device.objects.get(name=camera).pk
    api.patch(f"devices/{device}/", {"alias": long("Alias")})
    roles = {long("role", 40): {"device": camera}}
    bound = api.post("bindings/", body(roles, workload=name, cluster=cluster, namespace=space))
    make_token(user := make_user(long("user"), Role.ADMINISTRATOR))
    site.sign_in(page, user)
    paths = {tab.path for _, tab in TABS} | set(LISTS)
    paths |= {f"/teams/{team}/", f"/users/{user}/", f"/devices/{device}/", "/teams/-/hours/"}
    paths |= {f"/nodes/{cluster}/{node}/?tab=pods", f"/bindings/{bound.json()['id']}/"}
    paths |= {"/findings/repairs/", "/bindings/new/", f"/workloads/{cluster}/{space}/{name}/"}
    page.set_viewport_size({"width": 1280, "height": 800})

    hidden = {}
    for path in sorted(paths):
        assert page.goto(site.url + path).ok, path
        screenshot(page, f"long-{path[:30]}")
        if found := page.evaluate(HIDDEN):
            hidden[path[:40]] = found

    assert hidden == {}
