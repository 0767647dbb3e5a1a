# `embedded`: one pod, with SQLite on a volume.
# `scaled`: web, workers, beat and hooks, on a PostgreSQL and a Redis that you provide.
mode: embedded

# Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
image:
  repository: slotboard
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Lets repairs, bindings, cordons and the scheduler extender write to this cluster; grants the rights.
allowWrites: false

# The address that browsers use. Defaults to the Ingress's.
publicUrl: ""

# Sends open findings as alerts. List every replica, as Prometheus does. For a token, set
# SLOTBOARD_ALERTMANAGER_TOKEN in `secrets`; for a password, put SLOTBOARD_ALERTMANAGER_URL there.
alertmanager:
  urls: []
  # The authority of their certificates, as PEM.
  ca: ""

# Variables of docs/settings.md, such as SLOTBOARD_OIDC_ISSUER.
env: {}
# The same, kept in a Secret. `scaled` needs SLOTBOARD_DATABASE_URL, SLOTBOARD_REDIS_URL and
# SLOTBOARD_SECRET_KEY, here or in `existingSecret`.
secrets: {}
# A Secret of yours, whose keys are such variables.
existingSecret: ""

# Teams, grants, rates and the rest, as in docs/files.md. A Job applies them after each install and
# upgrade, and fails the release if they are refused.
configuration:
  # By name, each file's text: --set-file 'configuration.files.teams\.yaml=teams.yaml'
  files: {}
  # Removes what an earlier release made, and these files lack.
  prune: false
  # A Secret whose key `token` is an administrator's. By default, SLOTBOARD_BOOTSTRAP_TOKEN is used.
  tokenSecret: ""

# For `embedded`. The claim outlives `helm uninstall`. On a switch to `scaled`, its data is copied
# to PostgreSQL. A tool that only renders the chart cannot find the claim: name it in `existingClaim`.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# `embedded` has one replica, with these resources.
web:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 384Mi}
    limits: {memory: 2Gi}
worker:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
# The migration job uses these too.
beat:
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 512Mi}

# The quota webhook and the scheduler extender. Helm makes the key for the secret in the webhook's
# address, and keeps it on upgrades. Give tools that only render the chart secrets.SLOTBOARD_WEBHOOK_KEY.
hooks:
  enabled: false
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  webhook:
    enabled: true
    # Refuse all new pods while the webhook is unreachable, instead of admitting them.
    failClosed: false
    # Besides kube-system, kube-public, kube-node-lease, slotboard and the release's.
    exemptNamespaces: []
  # By default Helm makes a certificate for ten years, and keeps it on upgrades. Tools that only
  # render the chart would make a new one each time: give them one of these.
  certificate:
    # cert-manager's, such as {kind: ClusterIssuer, name: internal}.
    issuerRef: {}
    # Or a TLS Secret for slotboard-hooks.NAMESPACE.svc, and its authority as PEM.
    existingSecret: ""
    authority: ""
  # A Secret with `ca.crt`. The extender needs it; then the API server needs a certificate too.
  clientCASecret: ""

# For every pod but the agents.
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}

service:
  type: ClusterIP

ingress:
  enabled: false
  host: ""
  className: ""
  # Turns on https.
  tlsSecret: ""
  # Websockets need nothing but a timeout of more than the 20 seconds between pings.
  annotations: {}

# Admits callers of the release's namespace and of `from` only. The hooks' port stays open to all,
# since no selector matches an API server.
networkPolicy:
  enabled: false
  # NetworkPolicy peers, such as the Ingress controller's and Prometheus' namespaces.
  from: []

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # The Secret that has SLOTBOARD_METRICS_TOKEN, if that is not in `secrets`. Otherwise Helm makes one.
  tokenSecret: ""

# As the flags of `slotboard manifests agent`. Agents always run in the namespace `slotboard`.
agent:
  enabled: true
  # Turn this off where that namespace exists already.
  createNamespace: true
  # Built from deploy/agent.Dockerfile.
  image:
    repository: slotboard-agent
    tag: ""
  # Secrets in the agents' namespace.
  imagePullSecrets: []
  distribution: kubeadm
  kubeletDir: ""
  kubeletConfig: ""
  kubeletConfigDir: ""
  kubeletCert: ""
  kubeletFlags: []
  criSocket: ""
  nodeSelector: {}
  resources:
    requests: {cpu: 10m, memory: 80Mi}
    limits: {memory: 200Mi}
