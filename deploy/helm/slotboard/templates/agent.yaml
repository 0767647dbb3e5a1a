{{- $generated := include "slotboard.generated" . | fromYaml }}
{{- $agent := .Values.agent }}
{{- /* Even without agents: the server's right to watch their Leases is granted in it. */}}
{{- if and $agent.createNamespace (ne .Release.Namespace "slotboard") }}
---
{{- /* It may hold more than this release put there. */}}
{{- $_ := set $generated.namespace.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $generated.namespace }}
{{- end }}
{{- if $agent.enabled }}
{{- $distribution := get $generated.distributions $agent.distribution }}
{{- /* The CRD is among these, not under crds/, so that `helm upgrade` upgrades it. */}}
{{- range $generated.agent }}
{{- if and (eq .kind "Role") $distribution.openshift }}
{{- $_ := set . "rules" (append .rules $generated.openshiftRule) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}

{{- /* Each mount is a name, the agent's flag, a host path, its type, and a file inside it. */}}
{{- $root := default $distribution.kubelet_dir $agent.kubeletDir }}
{{- $mounts := list (list "kubelet" "kubelet-dir" $root "Directory" "") (list "sys" "sysfs" "/sys" "Directory" "") }}
{{- if ne $root "/var/lib/kubelet" }}
{{- $mounts = append $mounts (list "device-plugins" "device-plugins-dir" "/var/lib/kubelet/device-plugins" "Directory" "") }}
{{- end }}
{{- with $agent.kubeletConfig }}
{{- $mounts = append $mounts (list "kubelet-config" "kubelet-config" . "File" "") }}
{{- end }}
{{- with $agent.kubeletConfigDir }}
{{- $mounts = append $mounts (list "kubelet-config-dir" "kubelet-config-dir" . "Directory" "") }}
{{- end }}
{{- with $agent.kubeletCert }}
{{- $mounts = append $mounts (list "kubelet-cert" "kubelet-cert" . "File" "") }}
{{- end }}
{{- range $number, $path := $agent.kubeletFlags }}
{{- $mounts = append $mounts (list (printf "kubelet-flags-%d" $number) "kubelet-flags" $path "File" "") }}
{{- end }}
{{- with $agent.criSocket }}
{{- $mounts = append $mounts (list "runtime" "cri-socket" (dir .) "Directory" (print "/" (base .))) }}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: slotboard-agent
  namespace: slotboard
  labels: {{- include "slotboard.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "slotboard.labels" "agent" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "slotboard.labels" "agent" | nindent 8 }}
    spec:
      serviceAccountName: slotboard-agent
      nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") $agent.nodeSelector | toYaml | nindent 8 }}
      tolerations:
        - operator: Exists
      enableServiceLinks: false
      {{- with $agent.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ printf "%s:%s" $agent.image.repository (default .Chart.AppVersion $agent.image.tag) | quote }}
          command: [slotboard-agent]
          args:
            - run
            - --node=$(NODE_NAME)
            - --kubelet-address=$(NODE_IP)
            {{- range $mounts }}
            - {{ printf "--%s=/host/%s%s" (index . 1) (first .) (last .) | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          resources: {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            {{- if $distribution.openshift }}
            seLinuxOptions: {type: spc_t}
            {{- end }}
          volumeMounts:
            {{- range $mounts }}
            - name: {{ first . }}
              mountPath: /host/{{ first . }}
              readOnly: true
              {{- if has (first .) (list "kubelet" "runtime") }}
              mountPropagation: HostToContainer
              {{- end }}
            {{- end }}
            {{- range $distribution.masked }}
            - {name: empty, mountPath: /host/kubelet/{{ . }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $mounts }}
        - name: {{ first . }}
          hostPath: {path: {{ index . 2 | quote }}, type: {{ index . 3 }}}
        {{- end }}
        - {name: empty, emptyDir: {}}
{{- end }}
