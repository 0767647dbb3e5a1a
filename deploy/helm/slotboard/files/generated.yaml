# Written by `make chart` from controlplane/manifests. Do not edit.
namespace:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: slotboard
    labels: {app.kubernetes.io/name: slotboard, pod-security.kubernetes.io/enforce: privileged,
      pod-security.kubernetes.io/audit: privileged, pod-security.kubernetes.io/warn: privileged}
agent:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: nodereports.slotboard.dev
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  spec:
    group: slotboard.dev
    scope: Cluster
    names: {kind: NodeReport, plural: nodereports, singular: nodereport}
    versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: What Slotboard's agent read on the node of the same name.
          required: [digest, report]
          properties:
            digest: {type: string, maxLength: 64, description: Names this report in
                the agent's Lease.}
            report: {type: object, description: 'Topology, kubelet settings, devices,
                and who holds what.', x-kubernetes-preserve-unknown-fields: true,
              x-kubernetes-map-type: atomic}
      additionalPrinterColumns:
      - {name: Topology policy, type: string, jsonPath: .report.settings.topologyManagerPolicy}
      - {name: Settings from, type: string, jsonPath: .report.settingsSource}
      - {name: Problem, type: string, jsonPath: '.report.problems[0].message'}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: slotboard-agent
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  spec:
    failurePolicy: Fail
    matchConstraints:
      resourceRules:
      - apiGroups: [slotboard.dev]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [nodereports]
      - apiGroups: [coordination.k8s.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [leases]
    matchConditions:
    - {name: account, expression: 'request.userInfo.username == ''system:serviceaccount:slotboard:slotboard-agent'''}
    validations:
    - {expression: 'request.userInfo.?extra[?''authentication.kubernetes.io/node-name''].orValue([]).all(node,
        node == object.metadata.name)', message: An agent may write only its own node's
        report and Lease., reason: Forbidden}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: slotboard-agent
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  spec:
    policyName: slotboard-agent
    validationActions: [Deny]
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: slotboard-agent
    namespace: slotboard
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: slotboard-agent
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  rules:
  - apiGroups: ['']
    resources: [nodes, nodes/configz]
    verbs: [get]
  - apiGroups: ['']
    resources: [pods]
    verbs: [list]
  - apiGroups: [slotboard.dev]
    resources: [nodereports]
    verbs: [get, create, patch]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    name: slotboard-agent
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slotboard-agent}
  subjects:
  - {kind: ServiceAccount, name: slotboard-agent, namespace: slotboard}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: slotboard-agent
    namespace: slotboard
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: slotboard-agent
    namespace: slotboard
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: agent}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: slotboard-agent}
  subjects:
  - {kind: ServiceAccount, name: slotboard-agent, namespace: slotboard}
openshiftRule:
  apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [privileged]
  verbs: [use]
distributions:
  kubeadm:
    kubelet_dir: /var/lib/kubelet
    masked: [pods, plugins, pki]
    openshift: false
  k3s:
    kubelet_dir: /var/lib/kubelet
    masked: [pods, plugins]
    openshift: false
  k0s:
    kubelet_dir: /var/lib/k0s/kubelet
    masked: [pods, plugins, pki]
    openshift: false
  microk8s:
    kubelet_dir: /var/snap/microk8s/common/var/lib/kubelet
    masked: [pods, plugins]
    openshift: false
  openshift:
    kubelet_dir: /var/lib/kubelet
    masked: [pods, plugins, pki]
    openshift: true
  eks:
    kubelet_dir: /var/lib/kubelet
    masked: [pods, plugins, pki]
    openshift: false
  gke:
    kubelet_dir: /var/lib/kubelet
    masked: [pods, plugins, pki]
    openshift: false
  aks:
    kubelet_dir: /var/lib/kubelet
    masked: [pods, plugins, pki]
    openshift: false
rules:
  read:
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [limitranges, persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [slotboard.dev]
    resources: [nodereports]
    verbs: [get, list, watch]
  - apiGroups: [akri.sh]
    resources: [configurations, instances]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [devicetaintrules, resourceclaimtemplates]
    verbs: [get, list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, resourceflavors, workloads]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list]
  leases:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
  write:
  - apiGroups: [akri.sh]
    resources: [instances]
    verbs: [patch]
  - apiGroups: [akri.sh]
    resources: [configurations]
    verbs: [create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [create, patch, delete]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [resource.k8s.io]
    resources: [devicetaintrules]
    verbs: [create, delete]
  - apiGroups: ['']
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: ['']
    resources: [pods]
    verbs: [patch]
  dryRun:
  - apiGroups: ['']
    resources: [pods]
    verbs: [create]
dryRunsOnly:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: slotboard
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: server}
  spec:
    failurePolicy: Fail
    matchConstraints:
      resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    matchConditions:
    - {name: account, expression: 'request.userInfo.username == ''system:serviceaccount:slotboard:slotboard'''}
    validations:
    - {expression: request.dryRun, message: Slotboard may create pods only as dry
        runs., reason: Forbidden}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: slotboard
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: server}
  spec:
    policyName: slotboard
    validationActions: [Deny]
guardsOnly:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: slotboard-cordons
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: server}
  spec:
    failurePolicy: Fail
    matchConstraints:
      resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [nodes]
        operations: [UPDATE]
    matchConditions:
    - {name: account, expression: 'request.userInfo.username == ''system:serviceaccount:slotboard:slotboard'''}
    validations:
    - {expression: 'object.?metadata.?labels == oldObject.?metadata.?labels && object.?metadata.?ownerReferences
        == oldObject.?metadata.?ownerReferences && object.?metadata.?finalizers ==
        oldObject.?metadata.?finalizers && object.?spec.?taints == oldObject.?spec.?taints
        && object.?spec.?providerID == oldObject.?spec.?providerID && object.?spec.?podCIDRs
        == oldObject.?spec.?podCIDRs && object.metadata.?annotations.orValue({}).all(k,
        k.startsWith(''slotboard.dev/out-of-service.'') || object.metadata.?annotations[?k]
        == oldObject.metadata.?annotations[?k]) && oldObject.metadata.?annotations.orValue({}).all(k,
        k.startsWith(''slotboard.dev/out-of-service.'') || object.metadata.?annotations[?k]
        == oldObject.metadata.?annotations[?k])', message: Slotboard may only cordon
        and uncordon nodes., reason: Forbidden}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: slotboard-cordons
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: server}
  spec:
    policyName: slotboard-cordons
    validationActions: [Deny]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: slotboard-taints
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: server}
  spec:
    failurePolicy: Fail
    matchConstraints:
      resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ['*']
        resources: [devicetaintrules]
        operations: [CREATE, DELETE]
    matchConditions:
    - {name: account, expression: 'request.userInfo.username == ''system:serviceaccount:slotboard:slotboard'''}
    validations:
    - {expression: '(object != null ? object : oldObject).spec.taint.key == ''slotboard.dev/out-of-service''
        && (object != null ? object : oldObject).spec.taint.effect == ''NoSchedule''',
      message: 'Slotboard may only create and delete its own taint, which evicts nothing.',
      reason: Forbidden}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: slotboard-taints
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: server}
  spec:
    policyName: slotboard-taints
    validationActions: [Deny]
webhook:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: slotboard-quota
    labels: {app.kubernetes.io/name: slotboard, app.kubernetes.io/component: webhook}
  webhooks:
  - name: quota.slotboard.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: slotboard, name: hooks, port: 443, path: /hooks/in-cluster/validate}
    rules:
    - apiGroups: ['']
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE, UPDATE]
    - apiGroups: ['']
      apiVersions: [v1]
      resources: [pods/resize]
      operations: [UPDATE]
    - apiGroups: [resource.k8s.io]
      apiVersions: ['*']
      resources: [resourceclaims]
      operations: [CREATE]
    matchConditions:
    - {name: not-gated, expression: '!(has(object.spec.schedulingGates) && size(object.spec.schedulingGates)
        > 0)'}
    - {name: created-resized-or-ungated, expression: request.operation == 'CREATE'
        || has(request.subResource) && request.subResource == 'resize' || has(oldObject.spec.schedulingGates)
        && size(oldObject.spec.schedulingGates) > 0}
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [kube-node-lease, kube-public, kube-system, slotboard]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
