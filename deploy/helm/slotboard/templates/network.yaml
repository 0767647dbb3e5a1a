{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "slotboard.metadata" (list $ "slotboard" "web") | nindent 2 }}
  {{- $sockets := dict "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600" "nginx.ingress.kubernetes.io/proxy-send-timeout" "3600" "nginx.org/websocket-services" "slotboard" }}
  annotations: {{- mergeOverwrite $sockets .annotations | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ required "ingress.enabled needs ingress.host" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: slotboard, port: {name: http}}
{{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "slotboard.metadata" (list . "slotboard" "server") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "slotboard.serverLabel" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
      from: {{- prepend .Values.networkPolicy.from (dict "podSelector" dict) | toYaml | nindent 8 }}
    {{- if .Values.hooks.enabled }}
    - ports: [{port: 8443}]
    {{- end }}
{{- end }}
