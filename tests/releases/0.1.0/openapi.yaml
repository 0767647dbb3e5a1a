openapi: 3.1.0
info:
  title: Slotboard
  version: v1
  description: 'Devices in Kubernetes: who holds them, and where a pod would fit.'
paths:
  /api/v1/admissions/:
    post:
      operationId: admissions_create
      description: Whether a node's kubelet would admit a pod now, and why. It changes
        nothing.
      tags:
      - admissions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AdmissionQuestion'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Verdict'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/audit/:
    get:
      operationId: audit_list
      description: Every edit and every write to a cluster, newest first.
      parameters:
      - in: query
        name: action
        schema:
          type: string
        description: Such as slot.blank, or its start.
      - in: query
        name: actor
        schema:
          type: string
        description: Who did it.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name at the time.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: q
        schema:
          type: string
        description: Words in the subject, action or reason.
      - in: query
        name: since
        schema:
          type: string
        description: At or after this time.
      - in: query
        name: subject
        schema:
          type: string
        description: The name of what was changed.
      - in: query
        name: until
        schema:
          type: string
        description: Before this time.
      tags:
      - audit
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditEntryPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/:
    get:
      operationId: bindings_list
      description: Device bindings, intended against observed.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The binding's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: Its namespace.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its name, namespace or workload.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - broken
          - drifted
          - in_effect
          - pending
        description: Its state.
      - in: query
        name: uses
        schema:
          type: string
        description: A device's id, or a Configuration's name.
      - in: query
        name: workload
        schema:
          type: string
        description: Its workload's name.
      tags:
      - bindings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BindingPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: bindings_create
      description: Save a binding. The workload does not change until it is applied.
      parameters:
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      tags:
      - bindings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewBinding'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Binding'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BindingPreview'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/{id}/:
    get:
      operationId: bindings_retrieve
      description: Device bindings, intended against observed.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - bindings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Binding'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    put:
      operationId: bindings_update
      description: Replace its container, selector and roles. The other fields cannot
        change.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - bindings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewBinding'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BindingOrPreview'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    patch:
      operationId: bindings_partial_update
      description: Change the fields given. `roles` replaces all roles.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - bindings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedBindingEdit'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BindingOrPreview'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: bindings_destroy
      description: Take the binding out of its workload, and then delete it.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: path
        name: id
        schema:
          type: string
        required: true
      - in: query
        name: orphan
        schema:
          type: boolean
        description: Leave the workload as it is.
      tags:
      - bindings
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobDetail'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/{id}/apply/:
    post:
      operationId: bindings_apply
      description: Patch the workload. Call it again to retry.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - bindings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Apply'
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobDetail'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BindingPreview'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/{id}/patch/:
    get:
      operationId: bindings_export_patch
      description: The workload's patch, for Kustomize or `kubectl patch`.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - bindings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/yaml:
              schema:
                type: string
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/export/:
    get:
      operationId: bindings_export
      description: Bindings and aliases, as YAML.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: name
        schema:
          type: string
        description: The binding's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: Its namespace.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its name, namespace or workload.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - broken
          - drifted
          - in_effect
          - pending
        description: Its state.
      - in: query
        name: uses
        schema:
          type: string
        description: A device's id, or a Configuration's name.
      - in: query
        name: workload
        schema:
          type: string
        description: Its workload's name.
      tags:
      - bindings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/yaml:
              schema:
                type: string
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/import/:
    post:
      operationId: bindings_import_documents
      description: 'Save the bindings and aliases of an export: all of them, or none.'
      parameters:
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      tags:
      - bindings
      requestBody:
        content:
          application/yaml:
            schema:
              type: string
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Imported'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/bindings/workloads/:
    get:
      operationId: bindings_bindable
      description: The workloads that you could bind, with their containers and declared
        roles.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
          maxLength: 100
          minLength: 1
        required: true
      - in: query
        name: namespace
        schema:
          type: string
          default: ''
          maxLength: 63
      tags:
      - bindings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Bindables'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/charges/:
    get:
      operationId: charges_list
      description: What each pod and reservation takes from its team's quota now.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The pod's name, or the reservation's key.
      - in: query
        name: namespace
        schema:
          type: string
        description: The namespace.
      - in: query
        name: resource
        schema:
          type: string
        description: The resource, as it was requested.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - admitted
          - held
          - pending
          - reserved
        description: '`admitted` is allowed by the webhook, but not seen yet.'
      - in: query
        name: team
        schema:
          type: string
        description: The team's name.
      tags:
      - charges
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChargePage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/claims/:
    get:
      operationId: claims_list
      description: 'Each pod''s place on a node, newest first: assumed, confirmed
        or released.'
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: namespace
        schema:
          type: string
        description: The pod's namespace.
      - in: query
        name: node
        schema:
          type: string
        description: The node's name.
      - in: query
        name: open
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether it is assumed or confirmed.
      - in: query
        name: pod
        schema:
          type: string
        description: The pod's name, or NAMESPACE/NAME.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its pod's name, namespace or node.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - assumed
          - confirmed
          - released
        description: Its state.
      - in: query
        name: termination_type
        schema:
          type: string
          enum:
          - failed_to_bind
          - node_removed
          - preempted
          - refused_by_kubelet
          - replaced
          - stopped
          - timed_out
        description: How it ended.
      - in: query
        name: uid
        schema:
          type: string
        description: The pod's UID.
      tags:
      - claims
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClaimPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/claims/{id}/:
    get:
      operationId: claims_retrieve
      description: 'Each pod''s place on a node, newest first: assumed, confirmed
        or released.'
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - claims
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Claim'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/clusters/:
    get:
      operationId: clusters_list
      description: Clusters, and the state of each of their sources.
      parameters:
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: q
        schema:
          type: string
        description: A part of its name.
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: clusters_create
      description: Add a cluster. Its credential is stored encrypted, and never shown
        again.
      tags:
      - clusters
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewCluster'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cluster'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/clusters/{name}/:
    get:
      operationId: clusters_retrieve
      description: Clusters, and the state of each of their sources.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cluster'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    patch:
      operationId: clusters_partial_update
      description: Pause or resume it, switch writes on or off, or replace its credential.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - clusters
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedClusterChange'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cluster'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: clusters_destroy
      description: Forget a cluster and its history. Nothing changes in the cluster
        itself.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/clusters/{name}/test/:
    post:
      operationId: clusters_test
      description: Try the connection and each source. The job's result has `passed`
        and `checks`.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobDetail'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/configurations/:
    get:
      operationId: configurations_list
      description: Akri Configurations, with their secrets redacted. Only administrators
        change them.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: handler
        schema:
          type: string
        description: Its discovery handler, such as udev.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The Configuration's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: Its namespace.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its name, namespace or handler.
      tags:
      - configurations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ConfigurationPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: configurations_create
      description: Create one in the cluster.
      parameters:
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      tags:
      - configurations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewConfiguration'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Configuration'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ConfigurationChange'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/configurations/{id}/:
    get:
      operationId: configurations_retrieve
      description: Akri Configurations, with their secrets redacted. Only administrators
        change them.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - configurations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Configuration'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    patch:
      operationId: configurations_partial_update
      description: Change the fields given. All others stay, also those that Slotboard
        does not know.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - configurations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedConfigurationEdit'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ConfigurationOrChange'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: configurations_destroy
      description: Delete it, and so its Instances.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - configurations
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ConfigurationChange'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/device-classes/:
    get:
      operationId: device_classes_list
      description: DeviceClasses. `devices/?resource=NAME` lists the devices of one.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The class's name.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its name.
      tags:
      - device-classes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeviceClassPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/device-classes/{id}/:
    get:
      operationId: device_classes_retrieve
      description: DeviceClasses. `devices/?resource=NAME` lists the devices of one.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - device-classes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeviceClass'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/device-hours/:
    get:
      operationId: device_hours_list
      description: The hours for which each team's pods held each resource, by namespace.
      parameters:
      - in: query
        name: since
        schema:
          type: string
        description: 'A date or time. Default: 30 days before `until`.'
      - in: query
        name: team
        schema:
          type: string
        description: Only this team and those below it.
      - in: query
        name: until
        schema:
          type: string
        description: 'A date or time. Default: now.'
      tags:
      - device-hours
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeviceHoursPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/device-hours/csv/:
    get:
      operationId: device_hours_csv
      description: The same as CSV.
      parameters:
      - in: query
        name: since
        schema:
          type: string
        description: 'A date or time. Default: 30 days before `until`.'
      - in: query
        name: team
        schema:
          type: string
        description: Only this team and those below it.
      - in: query
        name: until
        schema:
          type: string
        description: 'A date or time. Default: now.'
      tags:
      - device-hours
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            text/csv:
              schema:
                type: string
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/devices/:
    get:
      operationId: devices_list
      description: Devices, each with its slots.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: configuration
        schema:
          type: string
        description: The name of its Akri Configuration.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The device's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: A holder's namespace.
      - in: query
        name: node
        schema:
          type: string
        description: A node that reaches it.
      - in: query
        name: pod
        schema:
          type: string
        description: A holder's pod.
      - in: query
        name: pool
        schema:
          type: string
        description: Its DRA pool, as `driver/name`.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its name, alias, resource, nodes or properties.
      - in: query
        name: resource
        schema:
          type: string
        description: A resource name that it can be requested by.
      - in: query
        name: shared
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether several nodes can reach it.
      - in: query
        name: source
        schema:
          type: string
          enum:
          - akri
          - dra
          - plugin
        description: Where it is described.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - conflict
          - free
          - held
          - leaked
          - releasing
          - reserved
          - unhealthy
          - unknown
        description: The state of one of its slots.
      tags:
      - devices
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DevicePage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/devices/{id}/:
    get:
      operationId: devices_retrieve
      description: Devices, each with its slots.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - devices
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Device'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    patch:
      operationId: devices_partial_update
      description: Set its alias or note. They outlast a resync, and the device's
        absence.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - devices
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedLabel'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Device'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/findings/:
    get:
      operationId: findings_list
      description: Findings, worst and newest first. Open ones by default.
      parameters:
      - in: query
        name: acknowledged
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether somebody has taken it on.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: device
        schema:
          type: string
        description: The device's name or id.
      - in: query
        name: kind
        schema:
          type: string
        description: Such as leak or double_use.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: node
        schema:
          type: string
        description: The node that it concerns.
      - in: query
        name: q
        schema:
          type: string
        description: Words in the subject or message.
      - in: query
        name: severity
        schema:
          type: string
          enum:
          - critical
          - info
          - warning
        description: How bad it is.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - all
          - closed
          - open
        description: Open ones by default.
      - in: query
        name: subject
        schema:
          type: string
        description: The name of the slot or object.
      tags:
      - findings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FindingPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/findings/{id}/:
    get:
      operationId: findings_retrieve
      description: Findings, worst and newest first. Open ones by default.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - findings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Finding'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/findings/{id}/acknowledge/:
    post:
      operationId: findings_acknowledge
      description: Mark a finding as taken on. It stays open until its cause goes.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - findings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Acknowledgement'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Finding'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: findings_unacknowledge
      description: Take an acknowledgement back.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - findings
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/findings/{id}/repair/:
    post:
      operationId: findings_repair
      description: |-
        Begin a finding's repair, or say with 409 why not. Poll the `Location` for its end.

        A dry run gives the exact patches instead, and works with writes off too.
      parameters:
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Check and describe it; change nothing.
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - findings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RepairRequest'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RepairPreview'
          description: ''
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Repair'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/gaps/:
    get:
      operationId: gaps_list
      description: The times at which holders could have come and gone unseen, newest
        first.
      parameters:
      - in: query
        name: at
        schema:
          type: string
        description: Those that include this time.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: node
        schema:
          type: string
        description: A node. Gaps of its whole cluster are included.
      - in: query
        name: since
        schema:
          type: string
        description: Those that last past this time.
      - in: query
        name: until
        schema:
          type: string
        description: Those that begin before this time.
      tags:
      - gaps
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ObservationGapPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/grants/:
    get:
      operationId: grants_list
      description: Roles of users and groups. Only administrators see others'.
      parameters:
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: group
        schema:
          type: string
        description: The group's name.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: team
        schema:
          type: string
        description: The team's name.
      - in: query
        name: to_groups
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether it is a group's.
      - in: query
        name: user
        schema:
          type: string
        description: The user's name.
      tags:
      - grants
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GrantPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: grants_create
      description: Grant a role. Repeating a grant gives the same one.
      tags:
      - grants
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewGrant'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Grant'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/grants/{id}/:
    get:
      operationId: grants_retrieve
      description: Roles of users and groups. Only administrators see others'.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - grants
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Grant'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: grants_destroy
      description: Take a role away, and close the sockets of those who had it.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - grants
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/holdings/:
    get:
      operationId: holdings_list
      description: Who held which slot or pinned CPUs, newest first.
      parameters:
      - in: query
        name: at
        schema:
          type: string
        description: Those that include this time.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cpu
        schema:
          type: string
        description: The id of a pinned CPU.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: device
        schema:
          type: string
        description: The device's name or id.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: namespace
        schema:
          type: string
        description: The holder's namespace.
      - in: query
        name: node
        schema:
          type: string
        description: The holder's node.
      - in: query
        name: pod
        schema:
          type: string
        description: The holder's pod.
      - in: query
        name: resource
        schema:
          type: string
        description: The name that it was requested by, or pinned-cpus.
      - in: query
        name: since
        schema:
          type: string
        description: Those that last past this time.
      - in: query
        name: slot
        schema:
          type: string
        description: The slot's name or id.
      - in: query
        name: until
        schema:
          type: string
        description: Those that begin before this time.
      tags:
      - holdings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/HoldingPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/idle-gpus/:
    get:
      operationId: idle_gpus_list
      description: GPUs that have been held but idle for an hour or more, longest
        first.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: hours
        schema:
          type: string
        description: Idle for at least so many hours.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: namespace
        schema:
          type: string
        description: The holder's namespace.
      - in: query
        name: team
        schema:
          type: string
        description: The team that owns that namespace.
      tags:
      - idle-gpus
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IdleGpuPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/idle-gpus/teams/:
    get:
      operationId: idle_gpus_teams
      description: The same, counted by team. It takes the list's filters.
      tags:
      - idle-gpus
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IdleTeams'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/jobs/:
    get:
      operationId: jobs_list
      description: Your jobs, newest first. Administrators see everyone's.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: kind
        schema:
          type: string
        description: What it does.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - cancelled
          - done
          - failed
          - queued
          - running
        description: Its state.
      tags:
      - jobs
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/jobs/{id}/:
    get:
      operationId: jobs_retrieve
      description: A job's progress and, once it is done, its result.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - jobs
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobDetail'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/jobs/{id}/cancel/:
    post:
      operationId: jobs_cancel
      description: Stop a job. One that has finished stays as it is.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - jobs
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobDetail'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/nodes/:
    get:
      operationId: nodes_list
      description: Nodes, with their counts of each resource.
      parameters:
      - in: query
        name: agent
        schema:
          type: string
          enum:
          - fresh
          - none
          - silent
        description: The state of its agent.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: misaligned
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether a pod on it is split across NUMA nodes.
      - in: query
        name: name
        schema:
          type: string
        description: The node's name.
      - in: query
        name: policy
        schema:
          type: string
        description: Its topology manager policy.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its name.
      - in: query
        name: ready
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether it is ready.
      - in: query
        name: resource
        schema:
          type: string
        description: A resource that it has.
      - in: query
        name: stranded
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether more devices are free than a container could get.
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NodePage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/nodes/{id}/:
    get:
      operationId: nodes_retrieve
      description: A node, its kubelet's settings, and what each pod on it holds.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NodeDetail'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/overview/:
    get:
      operationId: overview_list
      description: Totals of each resource, in all and by cluster.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      tags:
      - overview
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Overview'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/pods/:
    get:
      operationId: pods_list
      description: Pods, and what each holds.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: devices
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether a pod requests devices, or holds anything pinned.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: misaligned
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether a pod is split across NUMA nodes.
      - in: query
        name: name
        schema:
          type: string
        description: The pod's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: Its namespace.
      - in: query
        name: node
        schema:
          type: string
        description: A pod's node.
      - in: query
        name: owner_kind
        schema:
          type: string
        description: Its owner's kind; `Pod` for a pod without one.
      - in: query
        name: owner_name
        schema:
          type: string
        description: Its owner's name.
      - in: query
        name: phase
        schema:
          type: string
          enum:
          - Failed
          - Pending
          - Running
          - Succeeded
          - Unknown
        description: A pod's phase.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its namespace or name.
      - in: query
        name: reason
        schema:
          type: string
        description: Why a pod failed, such as TopologyAffinityError.
      - in: query
        name: resource
        schema:
          type: string
        description: An extended resource that a pod requests, or the driver of a
          DRA device that it has.
      - in: query
        name: uid
        schema:
          type: string
        description: The pod's uid.
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PodPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/pods/{id}/:
    get:
      operationId: pods_retrieve
      description: Pods, and what each holds.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Pod'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/pools/:
    get:
      operationId: pools_list
      description: DRA drivers' pools, each at its newest generation.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: complete
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether it has all its slices.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: driver
        schema:
          type: string
        description: Its driver.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: node
        schema:
          type: string
        description: The node that all its devices are on.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its driver or name.
      tags:
      - pools
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PoolPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/pools/{id}/:
    get:
      operationId: pools_retrieve
      description: DRA drivers' pools, each at its newest generation.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - pools
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Pool'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/problems/:
    get:
      operationId: problems_list
      description: Objects and reports that could not be read.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: source
        schema:
          type: string
          enum:
          - configurations
          - deviceclasses
          - instances
          - leases
          - nodereports
          - noderesourcetopologies
          - nodes
          - pods
          - resourceclaims
          - resourceslices
        description: The source that has the problem.
      tags:
      - problems
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ProblemPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/prometheus/{cluster}/:
    get:
      operationId: prometheus_retrieve
      description: Its settings without the credential, and whether it can be read.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      tags:
      - prometheus
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Prometheus'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    put:
      operationId: prometheus_update
      description: Set it. A credential that is left out is kept only if the URL stays
        the same.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      tags:
      - prometheus
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PrometheusSettings'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Prometheus'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: prometheus_destroy
      description: Forget it, with its credential and its readings.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      tags:
      - prometheus
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/rejections/:
    get:
      operationId: rejections_list
      description: Pods that kubelets have refused, newest first, each with its explanation.
      parameters:
      - in: query
        name: agrees
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether our verdict matched the kubelet's.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: namespace
        schema:
          type: string
        description: The pod's namespace.
      - in: query
        name: node
        schema:
          type: string
        description: The node that refused it.
      - in: query
        name: owner_name
        schema:
          type: string
        description: The name of the pod's workload.
      - in: query
        name: pod
        schema:
          type: string
        description: The pod's name.
      - in: query
        name: reason
        schema:
          type: string
        description: The kubelet's reason, such as TopologyAffinityError.
      - in: query
        name: uid
        schema:
          type: string
        description: The pod's UID.
      tags:
      - rejections
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RejectionPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/rejections/{id}/:
    get:
      operationId: rejections_retrieve
      description: Pods that kubelets have refused, newest first, each with its explanation.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - rejections
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Rejection'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/repairs/:
    get:
      operationId: repairs_list
      description: Repairs, newest first.
      parameters:
      - in: query
        name: automatic
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether Slotboard began it unasked.
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: finding
        schema:
          type: string
        description: The finding's id.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      tags:
      - repairs
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RepairPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/repairs/{id}/:
    get:
      operationId: repairs_retrieve
      description: Repairs, newest first.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - repairs
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Repair'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/reservations/:
    get:
      operationId: reservations_list
      description: Newest first. A pod names one in `slotboard.dev/reservation` to
        draw on it.
      parameters:
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: key
        schema:
          type: string
        description: The idempotency key.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - active
          - ended
        description: Whether it still holds quota.
      - in: query
        name: team
        schema:
          type: string
        description: The team's name.
      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: reservations_create
      description: 'Hold all of the resources, or none: 409 `quota_exceeded`. A repeated
        key gives 200.'
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReservationBody'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reservation'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reservation'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/reservations/{id}/:
    get:
      operationId: reservations_retrieve
      description: Newest first. A pod names one in `slotboard.dev/reservation` to
        draw on it.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reservation'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: reservations_destroy
      description: Give back what no pod draws on. Repeating it is harmless.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/resource-claims/:
    get:
      operationId: resource_claims_list
      description: ResourceClaims, with their devices and pods.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: device
        schema:
          type: string
        description: The id of a device that it has.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The claim's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: Its namespace.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its namespace or name.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - allocated
          - in_use
          - pending
        description: '`allocated` has devices, but is reserved for no pod.'
      tags:
      - resource-claims
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResourceClaimPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/resource-claims/{id}/:
    get:
      operationId: resource_claims_retrieve
      description: ResourceClaims, with their devices and pods.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - resource-claims
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResourceClaim'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/search/:
    get:
      operationId: search_list
      description: The first few nodes, devices, pods and Configurations that have
        every word of `q`.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: q
        schema:
          type: string
      tags:
      - search
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Results'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/simulations/:
    post:
      operationId: simulations_create
      description: Start a simulation of any kind. Poll `url` until `finished_at`
        is set.
      tags:
      - simulations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SimulationQuestion'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Simulation'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/simulations/{id}/:
    get:
      operationId: simulations_retrieve
      description: A simulation's progress and, once it is done, its result.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - simulations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Simulation'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/simulations/{id}/cancel/:
    post:
      operationId: simulations_cancel
      description: Stop a simulation. One that has finished stays as it is.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - simulations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Simulation'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/slots/:
    get:
      operationId: slots_list
      description: Slots and their holders. The websocket `/api/v1/watch/slots/` takes
        the same filters.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: device
        schema:
          type: string
        description: Its device's name or id.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: name
        schema:
          type: string
        description: The slot's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: A holder's namespace.
      - in: query
        name: node
        schema:
          type: string
        description: A node that reaches its device.
      - in: query
        name: pod
        schema:
          type: string
        description: A holder's pod.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its device's name, alias, resource, nodes or properties.
      - in: query
        name: resource
        schema:
          type: string
        description: A resource name that it can be requested by.
      - in: query
        name: source
        schema:
          type: string
          enum:
          - akri
          - dra
          - plugin
        description: Where it is described.
      - in: query
        name: state
        schema:
          type: string
          enum:
          - conflict
          - free
          - held
          - leaked
          - releasing
          - reserved
          - unhealthy
          - unknown
        description: Its state.
      tags:
      - slots
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SlotPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/slots/{id}/:
    get:
      operationId: slots_retrieve
      description: Slots and their holders. The websocket `/api/v1/watch/slots/` takes
        the same filters.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - slots
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Slot'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/teams/:
    get:
      operationId: teams_list
      description: Teams, with their limits and usage.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: Teams that own a namespace in this cluster.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: namespace
        schema:
          type: string
        description: Teams that own a namespace of this name.
      - in: query
        name: parent
        schema:
          type: string
        description: The organisation's name.
      - in: query
        name: q
        schema:
          type: string
        description: Words in the name.
      tags:
      - teams
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TeamPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: teams_create
      description: Add a team. The pods already in its namespaces are counted at once.
      tags:
      - teams
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TeamBody'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Team'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/teams/{name}/:
    get:
      operationId: teams_retrieve
      description: Teams, with their limits and usage.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - teams
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Team'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    put:
      operationId: teams_update
      description: Replace a team. Lowering a limit below usage evicts nothing.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - teams
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TeamBody'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Team'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    patch:
      operationId: teams_partial_update
      description: Replace the fields that are given.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - teams
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedTeamBody'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Team'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: teams_destroy
      description: Delete a team with its reservations, grants and history. Its pods
        keep running.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The ETag that the edit is based on; 412 if it is old.
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - teams
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/teams/{name}/history/:
    get:
      operationId: teams_history
      description: Usage over time, as the last value of each five minutes in which
        it changed.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: query
        name: since
        schema:
          type: string
        description: 'A date or time. Default: 30 days before `until`.'
      - in: query
        name: until
        schema:
          type: string
        description: 'A date or time. Default: now.'
      tags:
      - teams
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UsageSeriesPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/teams/{name}/namespaces/:
    get:
      operationId: teams_namespaces
      description: Usage by namespace. `charges/` lists the pods behind it.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - teams
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamespaceUsagePage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/tokens/:
    get:
      operationId: tokens_list
      description: API tokens. Only administrators see others'.
      parameters:
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: user
        schema:
          type: string
        description: The user's name.
      tags:
      - tokens
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TokenPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: tokens_create
      description: Create a token. This needs a session, or an administrator's token.
      tags:
      - tokens
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewToken'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IssuedToken'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/tokens/{id}/:
    get:
      operationId: tokens_retrieve
      description: API tokens. Only administrators see others'.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - tokens
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Token'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: tokens_destroy
      description: Revoke a token, and close its sockets.
      parameters:
      - in: path
        name: id
        schema:
          type: string
        required: true
      tags:
      - tokens
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/users/:
    get:
      operationId: users_list
      description: Users. Only administrators see others.
      parameters:
      - in: query
        name: active
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether they may sign in.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: q
        schema:
          type: string
        description: Words in the name.
      tags:
      - users
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UserPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    post:
      operationId: users_create
      description: Add a user, with no role and no password.
      tags:
      - users
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewUser'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/users/{name}/:
    get:
      operationId: users_retrieve
      description: Users. Only administrators see others.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - users
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    patch:
      operationId: users_partial_update
      description: Turn a user on or off. Off revokes their password, sessions and
        tokens for good.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - users
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedUserChange'
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
    delete:
      operationId: users_destroy
      description: Delete a user, with their grants and tokens.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - users
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: No response body
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/users/{name}/sign-in-link/:
    post:
      operationId: users_sign_in_link
      description: A link that signs its holder in as this user.
      parameters:
      - in: path
        name: name
        schema:
          type: string
        required: true
      tags:
      - users
      security:
      - token: []
      - session: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SignInLink'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
  /api/v1/workloads/:
    get:
      operationId: workloads_list
      description: Pods, grouped by owner.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name.
      - in: query
        name: cursor
        schema:
          type: string
        description: Where to go on from. `next` has it filled in.
      - in: query
        name: devices
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether a pod requests devices, or holds anything pinned.
      - in: query
        name: kind
        schema:
          type: string
        description: The owner's kind; `Pod` for a pod without one.
      - in: query
        name: limit
        schema:
          type: integer
          minimum: 1
          default: 100
        description: The most results in a page, up to 1000.
      - in: query
        name: misaligned
        schema:
          type: string
          enum:
          - 'false'
          - 'true'
        description: Whether a pod is split across NUMA nodes.
      - in: query
        name: name
        schema:
          type: string
        description: The owner's name.
      - in: query
        name: namespace
        schema:
          type: string
        description: Its namespace.
      - in: query
        name: node
        schema:
          type: string
        description: A pod's node.
      - in: query
        name: phase
        schema:
          type: string
          enum:
          - Failed
          - Pending
          - Running
          - Succeeded
          - Unknown
        description: A pod's phase.
      - in: query
        name: q
        schema:
          type: string
        description: Words in its namespace or name.
      - in: query
        name: reason
        schema:
          type: string
        description: Why a pod failed, such as TopologyAffinityError.
      - in: query
        name: resource
        schema:
          type: string
        description: An extended resource that a pod requests, or the driver of a
          DRA device that it has.
      tags:
      - workloads
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WorkloadPage'
          description: ''
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: Refused.
components:
  schemas:
    Acknowledgement:
      type: object
      properties:
        note:
          type: string
          default: ''
    AdmissionQuestion:
      type: object
      properties:
        cluster:
          type: string
          default: ''
        node:
          type: string
        pod:
          description: 'A Pod, or anything with a pod template: as an object, or as
            YAML or JSON text.'
        workload:
          type: string
          default: ''
          description: NAME or KIND/NAME, if `pod` holds several workloads.
      required:
      - node
      - pod
    AgentState:
      title: AgentState
      enum:
      - fresh
      - none
      - silent
    Apply:
      type: object
      properties:
        force:
          type: boolean
          default: false
          description: Take over other managers' fields.
    AuditEntry:
      title: AuditEntry
      description: One edit, or one write to a cluster.
      type: object
      properties:
        id:
          type: string
        at:
          type: string
        actor:
          type: string
        action:
          type: string
        subject:
          type: string
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        before: {}
        after: {}
        reason:
          type: string
      required:
      - id
      - at
      - actor
      - action
      - subject
      - cluster
      - namespace
      - before
      - after
      - reason
    AuditEntryPage:
      title: AuditEntryPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/AuditEntry'
      required:
      - next
      - results
    Bindable:
      title: Bindable
      description: '`roles` are those that it declares. `binding` is the id of the
        one that it has.'
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        containers:
          type: array
          items:
            type: string
        roles:
          type: array
          items:
            type: string
        managed_by:
          anyOf:
          - type: string
          - type: 'null'
        binding:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - kind
      - namespace
      - name
      - containers
      - roles
      - managed_by
      - binding
    Bindables:
      title: Bindables
      description: If not `complete`, name a namespace to see the rest.
      type: object
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Bindable'
        complete:
          type: boolean
      required:
      - results
      - complete
    Binding:
      title: Binding
      description: '`error` says why the last write to the cluster failed. `pods`
        has at most 50.'
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        cluster:
          type: string
        namespace:
          type: string
        workload:
          $ref: '#/components/schemas/BoundWorkload'
        node_selector:
          type: string
        roles:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/BoundRole'
        unbound_roles:
          type: array
          items:
            type: string
        state:
          $ref: '#/components/schemas/BindingState'
        message:
          type: string
        pods:
          type: array
          items:
            $ref: '#/components/schemas/BoundPod'
        managed_by:
          anyOf:
          - type: string
          - type: 'null'
        written:
          type: boolean
        deleting:
          type: boolean
        error:
          anyOf:
          - type: string
          - type: 'null'
        error_code:
          anyOf:
          - type: string
          - type: 'null'
        version:
          type: integer
        updated_by:
          type: string
        updated_at:
          type: string
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - cluster
      - namespace
      - workload
      - node_selector
      - roles
      - unbound_roles
      - state
      - message
      - pods
      - managed_by
      - written
      - deleting
      - error
      - error_code
      - version
      - updated_by
      - updated_at
      - stale
      - last_seen
    BindingOrPreview:
      oneOf:
      - $ref: '#/components/schemas/Binding'
      - $ref: '#/components/schemas/BindingPreview'
    BindingPage:
      title: BindingPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Binding'
      required:
      - next
      - results
    BindingPreview:
      title: BindingPreview
      description: '`patch` is YAML. `nodes` and `restarts` name the first few; `conflicts`
        need `force`.'
      type: object
      properties:
        patch:
          type: string
        changes:
          type: string
        nodes:
          type: array
          items:
            type: string
        admissions:
          type: array
          items:
            $ref: '#/components/schemas/NodeOutlook'
        restarts:
          type: array
          items:
            type: string
        restart_count:
          type: integer
        quota:
          anyOf:
          - $ref: '#/components/schemas/QuotaEffect'
          - type: 'null'
        warnings:
          type: array
          items:
            type: string
        conflicts:
          type: array
          items:
            type: string
        suggested:
          enum:
          - apply
          - export
      required:
      - patch
      - changes
      - nodes
      - admissions
      - restarts
      - restart_count
      - quota
      - warnings
      - conflicts
      - suggested
    BindingState:
      title: BindingState
      enum:
      - broken
      - drifted
      - in_effect
      - pending
    BoundPod:
      title: BoundPod
      description: '`current` if it was made from the binding as it now is. `holds`
        needs the agent.'
      type: object
      properties:
        name:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        phase:
          type: string
        current:
          type: boolean
        holds:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
      required:
      - name
      - node
      - phase
      - current
      - holds
    BoundRole:
      title: BoundRole
      description: Has a `device` or a `configuration`. `successor` is offered once
        the device has vanished.
      type: object
      properties:
        kind:
          $ref: '#/components/schemas/RoleKind'
        device:
          anyOf:
          - type: string
          - type: 'null'
        device_id:
          anyOf:
          - type: string
          - type: 'null'
        configuration:
          anyOf:
          - type: string
          - type: 'null'
        alias:
          type: string
        resource:
          type: string
        variable:
          type: string
        nodes:
          type: array
          items:
            type: string
        vanished:
          type: boolean
        successor:
          anyOf:
          - $ref: '#/components/schemas/Successor'
          - type: 'null'
      required:
      - kind
      - device
      - device_id
      - configuration
      - alias
      - resource
      - variable
      - nodes
      - vanished
      - successor
    BoundWorkload:
      title: BoundWorkload
      type: object
      properties:
        kind:
          type: string
        name:
          type: string
        container:
          type: string
      required:
      - kind
      - name
      - container
    Capacity:
      title: Capacity
      description: '`stated` is the driver''s quantity, and the rest are numbers.
        Null is unknown.'
      type: object
      properties:
        stated:
          type: string
        total:
          anyOf:
          - type: number
          - type: 'null'
        used:
          anyOf:
          - type: number
          - type: 'null'
      required:
      - stated
      - total
      - used
    Charge:
      title: Charge
      description: What one pod or reservation takes of one resource.
      type: object
      properties:
        team:
          type: string
        kind:
          type: string
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        namespace:
          type: string
        name:
          type: string
        resource:
          type: string
        amount:
          type: integer
        state:
          type: string
        reservation:
          type: string
        since:
          type: string
        held_since:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - team
      - kind
      - cluster
      - namespace
      - name
      - resource
      - amount
      - state
      - reservation
      - since
      - held_since
    ChargePage:
      title: ChargePage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Charge'
      required:
      - next
      - results
    Claim:
      title: Claim
      description: |-
        A pod's place on a node. A `late` claim had ended, and its pod turned up after all.

        `numa_nodes` are a prediction until it is confirmed.
      type: object
      properties:
        id:
          type: string
        cluster:
          type: string
        namespace:
          type: string
        pod:
          type: string
        uid:
          type: string
        node:
          type: string
        state:
          $ref: '#/components/schemas/ClaimState'
        termination_type:
          anyOf:
          - $ref: '#/components/schemas/Termination'
          - type: 'null'
        resources:
          type: object
          additionalProperties:
            type: integer
        numa_nodes:
          type: array
          items:
            type: integer
        by_extender:
          type: boolean
        late:
          type: boolean
        assumed_at:
          type: string
        deadline:
          anyOf:
          - type: string
          - type: 'null'
        confirmed_at:
          anyOf:
          - type: string
          - type: 'null'
        released_at:
          anyOf:
          - type: string
          - type: 'null'
        life:
          type: array
          items:
            $ref: '#/components/schemas/ClaimStep'
      required:
      - id
      - cluster
      - namespace
      - pod
      - uid
      - node
      - state
      - termination_type
      - resources
      - numa_nodes
      - by_extender
      - late
      - assumed_at
      - deadline
      - confirmed_at
      - released_at
      - life
    ClaimPage:
      title: ClaimPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Claim'
      required:
      - next
      - results
    ClaimState:
      title: ClaimState
      enum:
      - assumed
      - confirmed
      - released
    ClaimStep:
      title: ClaimStep
      type: object
      properties:
        at:
          type: string
        event:
          enum:
          - assumed
          - bound
          - confirmed
          - released
        node:
          type: string
        termination_type:
          anyOf:
          - $ref: '#/components/schemas/Termination'
          - type: 'null'
        detail:
          type: string
      required:
      - at
      - event
      - node
      - termination_type
      - detail
    ClaimedDevice:
      title: ClaimedDevice
      description: '`device_id` is null for admin access to a device that is no longer
        offered.'
      type: object
      properties:
        request:
          type: string
        device_class:
          type: string
        pool:
          type: string
        device:
          type: string
        device_id:
          anyOf:
          - type: string
          - type: 'null'
        admin_access:
          type: boolean
        consumed:
          type: object
          additionalProperties:
            type: string
      required:
      - request
      - device_class
      - pool
      - device
      - device_id
      - admin_access
      - consumed
    Cluster:
      title: Cluster
      description: |-
        `synced` is true once every source has been listed and stored, or found absent.

        `server` is an uploaded kubeconfig's address, and is shown only to administrators.
      type: object
      properties:
        name:
          type: string
        synced:
          type: boolean
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
        demo:
          type: boolean
        paused:
          type: boolean
        allow_writes:
          type: boolean
        auto_repair:
          type: boolean
        server:
          anyOf:
          - type: string
          - type: 'null'
        credential_expires_at:
          anyOf:
          - type: string
          - type: 'null'
        sources:
          type: array
          items:
            $ref: '#/components/schemas/Source'
      required:
      - name
      - synced
      - stale
      - last_seen
      - demo
      - paused
      - allow_writes
      - auto_repair
      - server
      - credential_expires_at
      - sources
    ClusterPage:
      title: ClusterPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Cluster'
      required:
      - next
      - results
    ClusterTotals:
      title: ClusterTotals
      type: object
      properties:
        cluster:
          $ref: '#/components/schemas/Cluster'
        nodes:
          type: integer
        ready:
          type: integer
        agents:
          type: integer
        silent_agents:
          type: integer
        resources:
          type: array
          items:
            $ref: '#/components/schemas/Total'
      required:
      - cluster
      - nodes
      - ready
      - agents
      - silent_agents
      - resources
    Configuration:
      title: Configuration
      description: Secrets in it are redacted. `capacity` is the number of slots of
        each device.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        namespace:
          type: string
        cluster:
          type: string
        resource:
          type: string
        handler:
          type: string
        discovery_details:
          type: string
        discovery_properties:
          type: array
          items:
            type: object
        capacity:
          type: integer
        broker_properties:
          type: object
          additionalProperties:
            type: string
        version:
          type: string
        devices:
          type: integer
        slots:
          $ref: '#/components/schemas/Total'
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - namespace
      - cluster
      - resource
      - handler
      - discovery_details
      - discovery_properties
      - capacity
      - broker_properties
      - version
      - devices
      - slots
      - stale
      - last_seen
    ConfigurationChange:
      title: ConfigurationChange
      description: What was done or, for a dry run, would be. `configuration` is null
        after a deletion.
      type: object
      properties:
        configuration:
          anyOf:
          - $ref: '#/components/schemas/Configuration'
          - type: 'null'
        difference:
          type: string
        warnings:
          type: array
          items:
            type: string
        impact:
          $ref: '#/components/schemas/Impact'
      required:
      - configuration
      - difference
      - warnings
      - impact
    ConfigurationOrChange:
      oneOf:
      - $ref: '#/components/schemas/Configuration'
      - $ref: '#/components/schemas/ConfigurationChange'
    ConfigurationPage:
      title: ConfigurationPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Configuration'
      required:
      - next
      - results
    ContainerGrant:
      title: ContainerGrant
      description: What the kubelet, and DRA drivers, gave to one container.
      type: object
      properties:
        container:
          anyOf:
          - type: string
          - type: 'null'
        cpu_ids:
          type: array
          items:
            type: integer
        devices:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
        memory:
          type: array
          items:
            $ref: '#/components/schemas/MemoryBlock'
      required:
      - container
      - cpu_ids
      - devices
      - memory
    ContainerVerdict:
      title: ContainerVerdict
      type: object
      properties:
        name:
          type: string
        affinity:
          anyOf:
          - type: array
            items:
              type: integer
          - type: 'null'
        preferred:
          type: boolean
        cpu_ids:
          type: array
          items:
            type: integer
          default: []
      required:
      - name
      - affinity
      - preferred
    Counts:
      title: Counts
      description: Null is unknown.
      type: object
      properties:
        total:
          type: integer
        healthy:
          type: integer
        held:
          type: integer
        free:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - total
      - healthy
      - held
      - free
    Device:
      title: Device
      description: |-
        `free` counts slots, and is null if unknown.

        `namespace` and `configuration` are Akri's. `pool`, `classes`, `capacity` and `notes` are DRA's,
        whose attributes are the `properties`.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        alias:
          type: string
        note:
          type: string
        label_version:
          type: integer
        cluster:
          type: string
        source:
          $ref: '#/components/schemas/DeviceSource'
        resource:
          type: string
        shared:
          type: boolean
        nodes:
          type: array
          items:
            type: string
        numa_nodes:
          type: array
          items:
            type: integer
        namespace:
          type: string
        configuration:
          type: string
        properties:
          type: object
          additionalProperties:
            type: string
        model:
          type: string
        pool:
          type: string
        classes:
          type: array
          items:
            type: string
        capacity:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Capacity'
        notes:
          type: array
          items:
            type: string
        free:
          anyOf:
          - type: integer
          - type: 'null'
        slots:
          type: array
          items:
            $ref: '#/components/schemas/Slot'
        utilisation:
          anyOf:
          - $ref: '#/components/schemas/Utilisation'
          - type: 'null'
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - alias
      - note
      - label_version
      - cluster
      - source
      - resource
      - shared
      - nodes
      - numa_nodes
      - namespace
      - configuration
      - properties
      - model
      - pool
      - classes
      - capacity
      - notes
      - free
      - slots
      - utilisation
      - stale
      - last_seen
    DeviceClass:
      title: DeviceClass
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        cluster:
          type: string
        selectors:
          type: array
          items:
            type: string
        extended_resource:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - cluster
      - selectors
      - extended_resource
    DeviceClassPage:
      title: DeviceClassPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/DeviceClass'
      required:
      - next
      - results
    DeviceHours:
      title: DeviceHours
      type: object
      properties:
        team:
          type: string
        organisation:
          type: string
        cluster:
          type: string
        namespace:
          type: string
        resource:
          type: string
        hours:
          type: number
      required:
      - team
      - organisation
      - cluster
      - namespace
      - resource
      - hours
    DeviceHoursPage:
      title: DeviceHoursPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/DeviceHours'
      required:
      - next
      - results
    DevicePage:
      title: DevicePage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Device'
      required:
      - next
      - results
    DeviceSource:
      title: DeviceSource
      enum:
      - akri
      - dra
      - plugin
    Error:
      title: Error
      description: '`code` is for programs and `detail` for people. Some codes bring
        further fields.'
      type: object
      properties:
        code:
          type: string
        detail:
          type: string
        fields:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
          default: {}
        candidates:
          type: array
          items:
            type: string
          default: []
      required:
      - code
      - detail
    Finding:
      title: Finding
      description: Something to look at. It closes by itself. The shape of `evidence`
        depends on `kind`.
      type: object
      properties:
        id:
          type: string
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        kind:
          type: string
        severity:
          enum:
          - critical
          - info
          - warning
        subject:
          type: string
        message:
          type: string
        next_step:
          type: string
        evidence: {}
        repairable:
          type: boolean
        node:
          anyOf:
          - type: string
          - type: 'null'
        device_id:
          anyOf:
          - type: string
          - type: 'null'
        slot_id:
          anyOf:
          - type: string
          - type: 'null'
        opened_at:
          type: string
        closed_at:
          anyOf:
          - type: string
          - type: 'null'
        acknowledged_at:
          anyOf:
          - type: string
          - type: 'null'
        acknowledged_by:
          anyOf:
          - type: string
          - type: 'null'
        note:
          type: string
      required:
      - id
      - cluster
      - kind
      - severity
      - subject
      - message
      - next_step
      - evidence
      - repairable
      - node
      - device_id
      - slot_id
      - opened_at
      - closed_at
      - acknowledged_at
      - acknowledged_by
      - note
    FindingPage:
      title: FindingPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
      required:
      - next
      - results
    Grant:
      title: Grant
      description: A role for a `user` or a `group`. With no `cluster` and no `team`,
        it holds everywhere.
      type: object
      properties:
        id:
          type: string
        user:
          anyOf:
          - type: string
          - type: 'null'
        group:
          anyOf:
          - type: string
          - type: 'null'
        role:
          enum:
          - administrator
          - operator
          - viewer
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        team:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - user
      - group
      - role
      - cluster
      - namespace
      - team
    GrantPage:
      title: GrantPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Grant'
      required:
      - next
      - results
    Guard:
      title: Guard
      description: Whether a namespace's pods pass through the webhook, as the last
        dry run showed.
      type: object
      properties:
        team:
          type: string
        cluster:
          type: string
        namespace:
          type: string
        mode:
          type: string
        reached:
          type: boolean
        checked_at:
          anyOf:
          - type: string
          - type: 'null'
        problem:
          type: string
      required:
      - team
      - cluster
      - namespace
      - mode
      - reached
      - checked_at
      - problem
    Holder:
      title: Holder
      description: |-
        Only `node` is given if the pod is `hidden` from the viewer, or none is seen to use it.

        For DRA, `claim` is the ResourceClaim, `resource` its class and `consumed` a share's amounts.
      type: object
      properties:
        node:
          type: string
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        pod:
          anyOf:
          - type: string
          - type: 'null'
        container:
          anyOf:
          - type: string
          - type: 'null'
        resource:
          type: string
        since:
          type: string
        hidden:
          type: boolean
        claim:
          anyOf:
          - type: string
          - type: 'null'
        consumed:
          type: object
          additionalProperties:
            type: string
      required:
      - node
      - namespace
      - pod
      - container
      - resource
      - since
      - hidden
      - claim
      - consumed
    Holding:
      title: Holding
      description: '`until` is null while it lasts. With `gaps`, a part of that time
        went unobserved.'
      type: object
      properties:
        id:
          type: string
        cluster:
          type: string
        slot:
          type: string
        slot_id:
          anyOf:
          - type: string
          - type: 'null'
        device:
          anyOf:
          - type: string
          - type: 'null'
        device_id:
          anyOf:
          - type: string
          - type: 'null'
        resource:
          type: string
        cpu_ids:
          type: array
          items:
            type: integer
        holder:
          $ref: '#/components/schemas/PastHolder'
        since:
          type: string
        until:
          anyOf:
          - type: string
          - type: 'null'
        gaps:
          type: boolean
      required:
      - id
      - cluster
      - slot
      - slot_id
      - device
      - device_id
      - resource
      - cpu_ids
      - holder
      - since
      - until
      - gaps
    HoldingPage:
      title: HoldingPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Holding'
      required:
      - next
      - results
    IdleGpu:
      title: IdleGpu
      description: A GPU that has been held by this pod, and measured idle without
        a break, `since` then.
      type: object
      properties:
        id:
          type: string
        cluster:
          type: string
        node:
          type: string
        device:
          type: string
        device_id:
          type: string
        resource:
          type: string
        namespace:
          type: string
        pod:
          type: string
        team:
          anyOf:
          - type: string
          - type: 'null'
        since:
          type: string
        hours:
          type: number
      required:
      - id
      - cluster
      - node
      - device
      - device_id
      - resource
      - namespace
      - pod
      - team
      - since
      - hours
    IdleGpuPage:
      title: IdleGpuPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/IdleGpu'
      required:
      - next
      - results
    IdleTeam:
      title: IdleTeam
      description: '`team` is null for namespaces that have none.'
      type: object
      properties:
        team:
          anyOf:
          - type: string
          - type: 'null'
        gpus:
          type: integer
        longest_hours:
          type: number
      required:
      - team
      - gpus
      - longest_hours
    IdleTeams:
      title: IdleTeams
      type: object
      properties:
        teams:
          type: array
          items:
            $ref: '#/components/schemas/IdleTeam'
      required:
      - teams
    Impact:
      title: Impact
      description: '`slots_needed` is the least capacity that covers every booked
        slot.'
      type: object
      properties:
        devices:
          type: integer
        shared:
          type: integer
        held:
          type: integer
        slots_needed:
          type: integer
        old_format:
          type: boolean
        holders:
          type: array
          items:
            type: string
        bindings:
          type: array
          items:
            type: string
      required:
      - devices
      - shared
      - held
      - slots_needed
      - old_format
      - holders
      - bindings
    Imported:
      title: Imported
      type: object
      properties:
        changed:
          type: array
          items:
            type: string
        unchanged:
          type: array
          items:
            type: string
      required:
      - changed
      - unchanged
    IssuedToken:
      title: IssuedToken
      description: '`secret` is shown this once.'
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        user:
          type: string
        role:
          enum:
          - administrator
          - operator
          - viewer
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        created_at:
          type: string
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
        expired:
          type: boolean
        used_at:
          anyOf:
          - type: string
          - type: 'null'
        secret:
          type: string
      required:
      - id
      - name
      - user
      - role
      - cluster
      - namespace
      - created_at
      - expires_at
      - expired
      - used_at
      - secret
    Job:
      title: Job
      description: '`progress` runs from 0 to 1.'
      type: object
      properties:
        id:
          type: string
        kind:
          type: string
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        author:
          type: string
        state:
          $ref: '#/components/schemas/JobState'
        progress:
          type: number
        error:
          type: string
        created_at:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - kind
      - cluster
      - author
      - state
      - progress
      - error
      - created_at
      - finished_at
    JobDetail:
      title: JobDetail
      description: Poll `url` until `finished_at` is set. `result` depends on the
        `kind`.
      type: object
      properties:
        id:
          type: string
        kind:
          type: string
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        author:
          type: string
        state:
          $ref: '#/components/schemas/JobState'
        progress:
          type: number
        error:
          type: string
        created_at:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
        url:
          type: string
        result: {}
      required:
      - id
      - kind
      - cluster
      - author
      - state
      - progress
      - error
      - created_at
      - finished_at
      - url
      - result
    JobPage:
      title: JobPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Job'
      required:
      - next
      - results
    JobState:
      title: JobState
      enum:
      - cancelled
      - done
      - failed
      - queued
      - running
    LimitEffect:
      title: LimitEffect
      type: object
      properties:
        team:
          type: string
        resource:
          type: string
        limit:
          type: integer
        used:
          type: integer
        requested:
          type: integer
        after:
          type: integer
        exceeded:
          type: boolean
      required:
      - team
      - resource
      - limit
      - used
      - requested
      - after
      - exceeded
    MemoryBlock:
      title: MemoryBlock
      type: object
      properties:
        type:
          type: string
        size:
          type: integer
        numa_nodes:
          type: array
          items:
            type: integer
      required:
      - type
      - size
      - numa_nodes
    NamespaceBody:
      type: object
      properties:
        cluster:
          type: string
        name:
          type: string
      required:
      - cluster
      - name
    NamespaceUsage:
      title: NamespaceUsage
      type: object
      properties:
        cluster:
          type: string
        namespace:
          type: string
        resource:
          type: string
        held:
          type: integer
        pending:
          type: integer
      required:
      - cluster
      - namespace
      - resource
      - held
      - pending
    NamespaceUsagePage:
      title: NamespaceUsagePage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/NamespaceUsage'
      required:
      - next
      - results
    Need:
      title: Need
      description: One resource that was asked for. Amounts are exclusive CPUs, bytes
        or devices.
      type: object
      properties:
        container:
          type: string
        resource:
          type: string
        amount:
          type: integer
        width:
          anyOf:
          - type: integer
          - type: 'null'
        blocking:
          type: boolean
        supply:
          type: array
          items:
            $ref: '#/components/schemas/NumaSupply'
      required:
      - container
      - resource
      - amount
      - width
      - blocking
      - supply
    NewBinding:
      type: object
      properties:
        workload:
          $ref: '#/components/schemas/Target'
        node_selector:
          type:
          - string
          - 'null'
          description: A label selector, as kubectl's `-l` takes it.
          maxLength: 4096
        roles:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Reference'
        reason:
          type:
          - string
          - 'null'
          description: For the audit log.
          maxLength: 500
        name:
          type: string
          maxLength: 253
        cluster:
          type: string
          maxLength: 100
        namespace:
          type: string
          maxLength: 63
      required:
      - cluster
      - name
      - namespace
      - workload
    NewCluster:
      type: object
      properties:
        kubeconfig:
          type: string
          description: Its text. It may not run commands or name files.
        context:
          type: string
          description: If not the kubeconfig's current one.
        paused:
          type: boolean
        allow_writes:
          type: boolean
        name:
          type: string
          description: If not the context's.
      required:
      - kubeconfig
    NewConfiguration:
      type: object
      description: A redacted value that is sent back as it came keeps its secret.
      properties:
        handler:
          type: string
        discovery_details:
          type: string
        discovery_properties:
          type: array
          items:
            type: object
            additionalProperties: {}
        capacity:
          type: integer
          default: 1
        broker_properties:
          type: object
          additionalProperties:
            type: string
        reason:
          type: string
          maxLength: 500
        cluster:
          type: string
          maxLength: 100
        namespace:
          type: string
          maxLength: 63
        name:
          type: string
          maxLength: 253
      required:
      - cluster
      - handler
      - name
      - namespace
    NewGrant:
      type: object
      properties:
        user:
          type:
          - string
          - 'null'
          description: A user's name; or give `group`.
        group:
          type:
          - string
          - 'null'
          description: A group at the identity provider.
        role:
          enum:
          - viewer
          - operator
          - administrator
          type: string
          description: |-
            * `viewer` - viewer
            * `operator` - operator
            * `administrator` - administrator
          x-spec-enum-id: f3f4cff7ac0ec9c6
        cluster:
          type:
          - string
          - 'null'
          description: Only in this cluster.
        namespace:
          type:
          - string
          - 'null'
          description: Only in this namespace of `cluster`.
        team:
          type:
          - string
          - 'null'
          description: Only in this team's namespaces, and its quota.
      required:
      - role
    NewToken:
      type: object
      properties:
        name:
          type: string
        user:
          type:
          - string
          - 'null'
          description: Whom it acts as. By default, you.
        role:
          enum:
          - viewer
          - operator
          - administrator
          type: string
          description: |-
            * `viewer` - viewer
            * `operator` - operator
            * `administrator` - administrator
          x-spec-enum-id: f3f4cff7ac0ec9c6
        cluster:
          type:
          - string
          - 'null'
          description: Only in this cluster.
        namespace:
          type:
          - string
          - 'null'
          description: Only in this namespace of `cluster`.
        expires_in_days:
          type:
          - integer
          - 'null'
          default: 90
          description: Null is never.
      required:
      - name
    NewUser:
      type: object
      properties:
        name:
          type: string
      required:
      - name
    Node:
      title: Node
      description: |-
        Without an agent, `held` is what the node's unfinished pods request.

        `estimated` says that `numa_nodes` and the policy come from its NodeResourceTopology.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        cluster:
          type: string
        ready:
          type: boolean
        unschedulable:
          type: boolean
        kubelet_version:
          type: string
        agent:
          $ref: '#/components/schemas/AgentState'
        topology_policy:
          anyOf:
          - type: string
          - type: 'null'
        topology_scope:
          anyOf:
          - type: string
          - type: 'null'
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Resource'
        numa_nodes:
          type: array
          items:
            $ref: '#/components/schemas/NumaNode'
        estimated:
          type: boolean
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - cluster
      - ready
      - unschedulable
      - kubelet_version
      - agent
      - topology_policy
      - topology_scope
      - resources
      - numa_nodes
      - estimated
      - stale
      - last_seen
    NodeDetail:
      title: NodeDetail
      description: '`settings` are the kubelet''s, under its own names; null if the
        agent has not read them.'
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        cluster:
          type: string
        ready:
          type: boolean
        unschedulable:
          type: boolean
        kubelet_version:
          type: string
        agent:
          $ref: '#/components/schemas/AgentState'
        topology_policy:
          anyOf:
          - type: string
          - type: 'null'
        topology_scope:
          anyOf:
          - type: string
          - type: 'null'
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Resource'
        numa_nodes:
          type: array
          items:
            $ref: '#/components/schemas/NumaNode'
        estimated:
          type: boolean
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
        labels:
          type: object
          additionalProperties:
            type: string
        taints:
          type: array
          items:
            $ref: '#/components/schemas/Taint'
        allocatable:
          type: object
          additionalProperties:
            type: string
        settings:
          anyOf:
          - type: object
          - type: 'null'
        settings_source:
          type: string
        tenants:
          type: array
          items:
            $ref: '#/components/schemas/Tenant'
        problems:
          type: array
          items:
            $ref: '#/components/schemas/ReportProblem'
      required:
      - id
      - name
      - cluster
      - ready
      - unschedulable
      - kubelet_version
      - agent
      - topology_policy
      - topology_scope
      - resources
      - numa_nodes
      - estimated
      - stale
      - last_seen
      - labels
      - taints
      - allocatable
      - settings
      - settings_source
      - tenants
      - problems
    NodeOutcome:
      title: NodeOutcome
      description: '`check` is where a refused pod stops: at `constraints`, `totals`
        or `kubelet`.'
      type: object
      properties:
        cluster:
          type: string
        node:
          type: string
        verdict:
          type: string
        summary:
          type: string
        check:
          type: string
          default: ''
        reason:
          type: string
          default: ''
        outlook:
          type: string
          default: ''
        replicas:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        placed:
          anyOf:
          - $ref: '#/components/schemas/Placed'
          - type: 'null'
          default: null
      required:
      - cluster
      - node
      - verdict
      - summary
    NodeOutlook:
      title: NodeOutlook
      description: The kubelet's verdict on a bound pod, once the pods that it replaces
        have gone.
      type: object
      properties:
        node:
          type: string
        verdict:
          type: string
        reason:
          type: string
        summary:
          type: string
      required:
      - node
      - verdict
      - reason
      - summary
    NodePage:
      title: NodePage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Node'
      required:
      - next
      - results
    NumaNode:
      title: NumaNode
      type: object
      properties:
        number:
          type: integer
        cpus:
          anyOf:
          - type: integer
          - type: 'null'
        memory_bytes:
          anyOf:
          - type: integer
          - type: 'null'
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Counts'
      required:
      - number
      - cpus
      - memory_bytes
      - resources
    NumaSupply:
      title: NumaSupply
      type: object
      properties:
        numa_nodes:
          type: array
          items:
            type: integer
        total:
          type: integer
        free:
          type: integer
      required:
      - numa_nodes
      - total
      - free
    ObservationGap:
      title: ObservationGap
      description: A time in which a node's agent was silent. Without `node`, the
        cluster went unobserved.
      type: object
      properties:
        cluster:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        since:
          type: string
        until:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - cluster
      - node
      - since
      - until
    ObservationGapPage:
      title: ObservationGapPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/ObservationGap'
      required:
      - next
      - results
    Obstacle:
      title: Obstacle
      description: A pod that holds some of what is short.
      type: object
      properties:
        pod:
          $ref: '#/components/schemas/PodName'
        holds:
          type: object
          additionalProperties:
            anyOf:
            - type: integer
            - type: number
        numa_nodes:
          type: array
          items:
            type: integer
      required:
      - pod
      - holds
      - numa_nodes
    Overview:
      title: Overview
      type: object
      properties:
        resources:
          type: array
          items:
            $ref: '#/components/schemas/Total'
        clusters:
          type: array
          items:
            $ref: '#/components/schemas/ClusterTotals'
      required:
      - resources
      - clusters
    PastHolder:
      title: PastHolder
      description: Only `node` is given if the pod is `hidden` from the viewer, or
        none was seen to use it.
      type: object
      properties:
        node:
          type: string
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        pod:
          anyOf:
          - type: string
          - type: 'null'
        container:
          anyOf:
          - type: string
          - type: 'null'
        hidden:
          type: boolean
      required:
      - node
      - namespace
      - pod
      - container
      - hidden
    Patch:
      title: Patch
      description: One PATCH request to the API server.
      type: object
      properties:
        purpose:
          type: string
        path:
          type: string
        params:
          type: object
          additionalProperties:
            anyOf:
            - type: string
            - type: boolean
        content_type:
          type: string
        body: {}
      required:
      - purpose
      - path
      - params
      - content_type
      - body
    PatchedBindingEdit:
      type: object
      properties:
        workload:
          $ref: '#/components/schemas/Target'
        node_selector:
          type:
          - string
          - 'null'
          description: A label selector, as kubectl's `-l` takes it.
          maxLength: 4096
        roles:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Reference'
        reason:
          type:
          - string
          - 'null'
          description: For the audit log.
          maxLength: 500
    PatchedClusterChange:
      type: object
      properties:
        kubeconfig:
          type: string
          description: Its text. It may not run commands or name files.
        context:
          type: string
          description: If not the kubeconfig's current one.
        paused:
          type: boolean
        allow_writes:
          type: boolean
        auto_repair:
          type: boolean
          description: Free leaked slots unasked.
    PatchedConfigurationEdit:
      type: object
      description: A redacted value that is sent back as it came keeps its secret.
      properties:
        handler:
          type: string
        discovery_details:
          type: string
        discovery_properties:
          type: array
          items:
            type: object
            additionalProperties: {}
        capacity:
          type: integer
        broker_properties:
          type: object
          additionalProperties:
            type: string
        reason:
          type: string
          maxLength: 500
    PatchedLabel:
      type: object
      properties:
        alias:
          type: string
        note:
          type: string
    PatchedTeamBody:
      type: object
      properties:
        name:
          type: string
        parent:
          type:
          - string
          - 'null'
          description: Its organisation's name.
        namespaces:
          type: array
          items:
            $ref: '#/components/schemas/NamespaceBody'
        limits:
          type: object
          additionalProperties:
            type: integer
          description: A resource's name, or a pattern with *, to a count.
        mode:
          enum:
          - 'off'
          - warn
          - enforce
          type: string
          x-spec-enum-id: 6bd6cbe88a02eb61
          description: |-
            Default: enforce.

            * `off` - off
            * `warn` - warn
            * `enforce` - enforce
    PatchedUserChange:
      type: object
      properties:
        active:
          type: boolean
    Placed:
      title: Placed
      description: What a pod would be given. Device ids are one of the kubelet's
        possible draws.
      type: object
      properties:
        numa_nodes:
          type: array
          items:
            type: integer
        cpu_ids:
          type: array
          items:
            type: integer
        devices:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
      required:
      - numa_nodes
      - cpu_ids
      - devices
    Pod:
      title: Pod
      description: '`requests` are for extended resources. What it holds is known
        through the agent, or DRA.'
      type: object
      properties:
        id:
          type: string
        uid:
          type: string
        name:
          type: string
        namespace:
          type: string
        cluster:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        owner_kind:
          type: string
        owner_name:
          type: string
        phase:
          type: string
        reason:
          type: string
        created_at:
          anyOf:
          - type: string
          - type: 'null'
        requests:
          type: object
          additionalProperties:
            type: integer
        devices:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
        cpu_ids:
          type: array
          items:
            type: integer
        memory:
          type: object
          additionalProperties:
            type: integer
        numa_nodes:
          type: array
          items:
            type: integer
        misaligned:
          type: boolean
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - uid
      - name
      - namespace
      - cluster
      - node
      - owner_kind
      - owner_name
      - phase
      - reason
      - created_at
      - requests
      - devices
      - cpu_ids
      - memory
      - numa_nodes
      - misaligned
      - stale
      - last_seen
    PodName:
      title: PodName
      description: Both are empty for a pod that the viewer may not see.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
      required:
      - namespace
      - name
    PodOutcome:
      title: PodOutcome
      type: object
      properties:
        cluster:
          type: string
        pod:
          $ref: '#/components/schemas/PodName'
        owner:
          type: string
        node:
          type: string
        verdict:
          type: string
        summary:
          type: string
        reason:
          type: string
          default: ''
        notes:
          type: array
          items:
            type: string
          default: []
        placed:
          anyOf:
          - $ref: '#/components/schemas/Placed'
          - type: 'null'
          default: null
        source:
          type: string
          default: ''
      required:
      - cluster
      - pod
      - owner
      - node
      - verdict
      - summary
    PodPage:
      title: PodPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Pod'
      required:
      - next
      - results
    Pool:
      title: Pool
      description: A pool's newest generation. It counts whole devices; `free` is
        null if unknown.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        driver:
          type: string
        cluster:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        generation:
          type: integer
        slices:
          type: integer
        expected_slices:
          type: integer
        complete:
          type: boolean
        total:
          type: integer
        held:
          type: integer
        free:
          anyOf:
          - type: integer
          - type: 'null'
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - driver
      - cluster
      - node
      - generation
      - slices
      - expected_slices
      - complete
      - total
      - held
      - free
      - stale
      - last_seen
    PoolPage:
      title: PoolPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Pool'
      required:
      - next
      - results
    Problem:
      title: Problem
      description: An object that was skipped, or a part of a node's report that could
        not be read.
      type: object
      properties:
        cluster:
          type: string
        source:
          type: string
        subject:
          type: string
        message:
          type: string
        seen_at:
          type: string
      required:
      - cluster
      - source
      - subject
      - message
      - seen_at
    ProblemPage:
      title: ProblemPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
      required:
      - next
      - results
    Prometheus:
      title: Prometheus
      description: '`problem` is empty while its readings are current.'
      type: object
      properties:
        cluster:
          type: string
        url:
          type: string
        labels:
          type: object
          additionalProperties:
            type: string
        has_credential:
          type: boolean
        read_at:
          anyOf:
          - type: string
          - type: 'null'
        problem:
          type: string
      required:
      - cluster
      - url
      - labels
      - has_credential
      - read_at
      - problem
    PrometheusSettings:
      type: object
      properties:
        url:
          type: string
        token:
          type: string
        username:
          type: string
        password:
          type: string
        labels:
          type: object
          additionalProperties:
            type: string
          description: What marks this cluster's series.
        ca_certificate:
          type: string
          description: As PEM.
      required:
      - url
    QuotaEffect:
      title: QuotaEffect
      type: object
      properties:
        team:
          type: string
        mode:
          type: string
        enforced:
          type: boolean
        fits:
          type: boolean
        room:
          anyOf:
          - type: integer
          - type: 'null'
        summary:
          type: string
        limits:
          type: array
          items:
            $ref: '#/components/schemas/LimitEffect'
      required:
      - team
      - mode
      - enforced
      - fits
      - room
      - summary
      - limits
    Reference:
      type: object
      properties:
        device:
          type:
          - string
          - 'null'
          description: A device's name or id.
          maxLength: 500
        configuration:
          type:
          - string
          - 'null'
          description: Or a Configuration's name, for any of its devices.
          maxLength: 500
        node:
          type:
          - string
          - 'null'
          description: The device's node, if its name is not enough.
          maxLength: 500
        resource:
          type:
          - string
          - 'null'
          description: The device's resource, if its name is not enough.
          maxLength: 500
    Rejection:
      title: Rejection
      description: |-
        `explanation` is as of the refusal if `witnessed`, and otherwise as of when we learnt of it.

        `agrees` says whether it matches the kubelet's reason, or is null if they cannot be compared.
      type: object
      properties:
        id:
          type: string
        cluster:
          type: string
        namespace:
          type: string
        pod:
          type: string
        uid:
          type: string
        owner_kind:
          type: string
        owner_name:
          type: string
        node:
          type: string
        reason:
          type: string
        message:
          type: string
        at:
          type: string
        witnessed:
          type: boolean
        agrees:
          anyOf:
          - type: boolean
          - type: 'null'
        explanation:
          anyOf:
          - $ref: '#/components/schemas/Verdict'
          - type: 'null'
      required:
      - id
      - cluster
      - namespace
      - pod
      - uid
      - owner_kind
      - owner_name
      - node
      - reason
      - message
      - at
      - witnessed
      - agrees
      - explanation
    RejectionPage:
      title: RejectionPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Rejection'
      required:
      - next
      - results
    Remedy:
      title: Remedy
      description: A change after which the engine found the pod admitted.
      type: object
      properties:
        kind:
          type: string
        summary:
          type: string
        pods:
          type: array
          items:
            $ref: '#/components/schemas/PodName'
          default: []
        fewest:
          type: boolean
          default: false
        container:
          type: string
          default: ''
        resource:
          type: string
          default: ''
        value:
          type: string
          default: ''
      required:
      - kind
      - summary
    Repair:
      title: Repair
      description: '`state` is `running`, and then `done`, `refused`, `cancelled`
        or `failed`.'
      type: object
      properties:
        id:
          type: string
        cluster:
          type: string
        finding_id:
          type: string
        kind:
          type: string
        subject:
          type: string
        state:
          type: string
        message:
          type: string
        author:
          type: string
        reason:
          type: string
        automatic:
          type: boolean
        created_at:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - cluster
      - finding_id
      - kind
      - subject
      - state
      - message
      - author
      - reason
      - automatic
      - created_at
      - finished_at
    RepairPage:
      title: RepairPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Repair'
      required:
      - next
      - results
    RepairPreview:
      title: RepairPreview
      type: object
      properties:
        patches:
          type: array
          items:
            $ref: '#/components/schemas/Patch'
      required:
      - patches
    RepairRequest:
      type: object
      properties:
        reason:
          type: string
          default: ''
    ReportProblem:
      title: ReportProblem
      description: Something that the agent could not read.
      type: object
      properties:
        source:
          type: string
        message:
          type: string
      required:
      - source
      - message
    Reservation:
      title: Reservation
      description: '`state` is `active`, `released` or `expired`.'
      type: object
      properties:
        id:
          type: string
        team:
          type: string
        key:
          type: string
        resources:
          type: object
          additionalProperties:
            type: integer
        ttl_seconds:
          type: integer
        state:
          type: string
        author:
          type: string
        created_at:
          type: string
        expires_at:
          type: string
      required:
      - id
      - team
      - key
      - resources
      - ttl_seconds
      - state
      - author
      - created_at
      - expires_at
    ReservationBody:
      type: object
      properties:
        team:
          type: string
        key:
          type: string
          description: Repeating a request with its key holds nothing more.
        resources:
          type: object
          additionalProperties:
            type: integer
          description: A resource's name to a count.
        ttl_seconds:
          type: integer
          default: 3600
      required:
      - key
      - resources
      - team
    ReservationPage:
      title: ReservationPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Reservation'
      required:
      - next
      - results
    Resource:
      title: Resource
      description: '`stranded` is how many are free beyond the largest request that
        the node would admit.'
      type: object
      properties:
        total:
          type: integer
        healthy:
          type: integer
        held:
          type: integer
        free:
          anyOf:
          - type: integer
          - type: 'null'
        reserved:
          type: integer
        largest_request:
          anyOf:
          - type: integer
          - type: 'null'
        stranded:
          anyOf:
          - type: integer
          - type: 'null'
        source:
          $ref: '#/components/schemas/DeviceSource'
        model:
          type: string
      required:
      - total
      - healthy
      - held
      - free
      - reserved
      - largest_request
      - stranded
      - source
      - model
    ResourceClaim:
      title: ResourceClaim
      description: '`amounts` are the devices of each class that it takes from its
        team''s quota.'
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        namespace:
          type: string
        cluster:
          type: string
        state:
          $ref: '#/components/schemas/ResourceClaimState'
        amounts:
          type: object
          additionalProperties:
            type: integer
        devices:
          type: array
          items:
            $ref: '#/components/schemas/ClaimedDevice'
        pods:
          type: array
          items:
            type: string
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - namespace
      - cluster
      - state
      - amounts
      - devices
      - pods
      - stale
      - last_seen
    ResourceClaimPage:
      title: ResourceClaimPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/ResourceClaim'
      required:
      - next
      - results
    ResourceClaimState:
      title: ResourceClaimState
      enum:
      - allocated
      - in_use
      - pending
    Result:
      title: Result
      type: object
      properties:
        summary:
          type: string
        counts:
          type: object
          additionalProperties:
            type: integer
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeOutcome'
          default: []
        pods:
          type: array
          items:
            $ref: '#/components/schemas/PodOutcome'
          default: []
        replicas:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        unmodelled:
          type: array
          items:
            type: string
          default: []
        quota:
          type: object
          default: {}
      required:
      - summary
      - counts
    Results:
      title: Results
      description: The first few of each kind. Each list's own `q` filter gives the
        rest.
      type: object
      properties:
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/Node'
        devices:
          type: array
          items:
            $ref: '#/components/schemas/Device'
        pods:
          type: array
          items:
            $ref: '#/components/schemas/Pod'
        configurations:
          type: array
          items:
            $ref: '#/components/schemas/Configuration'
      required:
      - nodes
      - devices
      - pods
      - configurations
    RoleKind:
      title: RoleKind
      description: How a role is filled. A device's kind is its source; `roles.REQUESTS`
        compiles each.
      enum:
      - akri
      - configuration
      - dra
      - plugin
    SignInLink:
      title: SignInLink
      description: It works once, within a day.
      type: object
      properties:
        url:
          type: string
      required:
      - url
    Simulation:
      title: Simulation
      description: '`kind` is fit, drain, policy or defragment. `result` is null until
        `state` is done.'
      type: object
      properties:
        id:
          type: string
        kind:
          type: string
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        author:
          type: string
        state:
          $ref: '#/components/schemas/JobState'
        progress:
          type: number
        error:
          type: string
        created_at:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
        title:
          type: string
        url:
          type: string
        page:
          type: string
        result:
          anyOf:
          - $ref: '#/components/schemas/Result'
          - type: 'null'
      required:
      - id
      - kind
      - cluster
      - author
      - state
      - progress
      - error
      - created_at
      - finished_at
      - title
      - url
      - page
      - result
    SimulationQuestion:
      type: object
      properties:
        kind:
          enum:
          - fit
          - drain
          - policy
          - defragment
          type: string
          description: |-
            * `fit` - fit
            * `drain` - drain
            * `policy` - policy
            * `defragment` - defragment
          x-spec-enum-id: 4936357c6570727e
        cluster:
          type: string
          default: ''
          description: By default, every cluster that you see.
        node:
          type: string
          default: ''
          description: The node to drain; for the other kinds, the only node to look
            at.
        node_selector:
          type: string
          default: ''
          description: A label selector for the nodes to look at, or to drain to.
        pod:
          description: 'For fit and defragment. A Pod, or anything with a pod template:
            as an object, or as YAML or JSON text.'
        workload:
          type: string
          default: ''
          description: NAME or KIND/NAME, if `pod` holds several workloads.
        waiting:
          type: string
          default: ''
          description: 'For defragment, in place of `pod`: an unscheduled pod''s NAMESPACE/NAME.'
        replicas:
          type: integer
          maximum: 1000000
          minimum: 1
          description: For fit.
        policy:
          enum:
          - none
          - best-effort
          - restricted
          - single-numa-node
          type: string
          x-spec-enum-id: 649685ad718d784e
          description: |-
            For policy.

            * `none` - none
            * `best-effort` - best-effort
            * `restricted` - restricted
            * `single-numa-node` - single-numa-node
        scope:
          enum:
          - container
          - pod
          type: string
          x-spec-enum-id: b45867e2fcef02cd
          description: |-
            For policy.

            * `container` - container
            * `pod` - pod
        settings:
          description: 'For policy: KubeletConfiguration fields, as an object or YAML.'
      required:
      - kind
    Slot:
      title: Slot
      description: One allocatable unit of a device. A `stale` slot is as it was `last_seen`,
        and never free.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        cluster:
          type: string
        source:
          $ref: '#/components/schemas/DeviceSource'
        resource:
          type: string
        device:
          type: string
        device_id:
          type: string
        nodes:
          type: array
          items:
            type: string
        numa_nodes:
          type: array
          items:
            type: integer
        state:
          $ref: '#/components/schemas/SlotState'
        healthy:
          type: boolean
        holders:
          type: array
          items:
            $ref: '#/components/schemas/Holder'
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - cluster
      - source
      - resource
      - device
      - device_id
      - nodes
      - numa_nodes
      - state
      - healthy
      - holders
      - stale
      - last_seen
    SlotPage:
      title: SlotPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Slot'
      required:
      - next
      - results
    SlotState:
      title: SlotState
      enum:
      - conflict
      - free
      - held
      - leaked
      - releasing
      - reserved
      - unhealthy
      - unknown
    Source:
      title: Source
      description: One kind of object that is listed and watched.
      type: object
      properties:
        kind:
          type: string
        state:
          $ref: '#/components/schemas/SourceState'
        detail:
          type: string
        current:
          type: boolean
        listed_at:
          anyOf:
          - type: string
          - type: 'null'
        heard_at:
          anyOf:
          - type: string
          - type: 'null'
        problems:
          type: integer
      required:
      - kind
      - state
      - detail
      - current
      - listed_at
      - heard_at
      - problems
    SourceState:
      title: SourceState
      enum:
      - absent
      - failing
      - forbidden
      - listing
      - paused
      - pending
      - watching
    Successor:
      title: Successor
      type: object
      properties:
        device:
          type: string
        device_id:
          type: string
        reason:
          type: string
      required:
      - device
      - device_id
      - reason
    Taint:
      title: Taint
      type: object
      properties:
        key:
          type: string
        value:
          type: string
        effect:
          type: string
      required:
      - key
      - value
      - effect
    Tally:
      title: Tally
      type: object
      properties:
        resource:
          type: string
        limit:
          anyOf:
          - type: integer
          - type: 'null'
        used:
          type: integer
        held:
          type: integer
        pending:
          type: integer
        reserved:
          type: integer
        over:
          type: boolean
      required:
      - resource
      - limit
      - used
      - held
      - pending
      - reserved
      - over
    Target:
      type: object
      properties:
        kind:
          enum:
          - Deployment
          - StatefulSet
          - DaemonSet
          - CronJob
          type: string
          description: |-
            * `Deployment` - Deployment
            * `StatefulSet` - StatefulSet
            * `DaemonSet` - DaemonSet
            * `CronJob` - CronJob
          x-spec-enum-id: a69ace7454bb85ea
        name:
          type: string
          maxLength: 253
        container:
          type:
          - string
          - 'null'
          description: By default, the one that kubectl would pick.
          maxLength: 500
      required:
      - kind
      - name
    Team:
      title: Team
      description: Usage includes the teams below it. `version` is its ETag, which
        claims do not change.
      type: object
      properties:
        name:
          type: string
        parent:
          anyOf:
          - type: string
          - type: 'null'
        children:
          type: array
          items:
            type: string
        namespaces:
          type: array
          items:
            $ref: '#/components/schemas/TeamNamespace'
        limits:
          type: object
          additionalProperties:
            type: integer
        mode:
          type: string
        usage:
          type: object
          additionalProperties:
            type: integer
        tallies:
          type: array
          items:
            $ref: '#/components/schemas/Tally'
        inherited:
          type: object
          additionalProperties:
            type: array
            items:
              $ref: '#/components/schemas/Tally'
        enforced:
          type: boolean
        guards:
          type: array
          items:
            $ref: '#/components/schemas/Guard'
        stale:
          type: boolean
        generation:
          type: integer
        version:
          type: integer
      required:
      - name
      - parent
      - children
      - namespaces
      - limits
      - mode
      - usage
      - tallies
      - inherited
      - enforced
      - guards
      - stale
      - generation
      - version
    TeamBody:
      type: object
      properties:
        name:
          type: string
        parent:
          type:
          - string
          - 'null'
          description: Its organisation's name.
        namespaces:
          type: array
          items:
            $ref: '#/components/schemas/NamespaceBody'
        limits:
          type: object
          additionalProperties:
            type: integer
          description: A resource's name, or a pattern with *, to a count.
        mode:
          enum:
          - 'off'
          - warn
          - enforce
          type: string
          x-spec-enum-id: 6bd6cbe88a02eb61
          description: |-
            Default: enforce.

            * `off` - off
            * `warn` - warn
            * `enforce` - enforce
      required:
      - name
    TeamNamespace:
      title: TeamNamespace
      type: object
      properties:
        cluster:
          type: string
        name:
          type: string
      required:
      - cluster
      - name
    TeamPage:
      title: TeamPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Team'
      required:
      - next
      - results
    Tenant:
      title: Tenant
      description: A pod that holds devices, pinned CPUs or pinned memory. A `hidden`
        one has no names.
      type: object
      properties:
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        pod:
          anyOf:
          - type: string
          - type: 'null'
        hidden:
          type: boolean
        numa_nodes:
          type: array
          items:
            type: integer
        misaligned:
          type: boolean
        containers:
          type: array
          items:
            $ref: '#/components/schemas/ContainerGrant'
      required:
      - namespace
      - pod
      - hidden
      - numa_nodes
      - misaligned
      - containers
    Termination:
      title: Termination
      enum:
      - failed_to_bind
      - node_removed
      - preempted
      - refused_by_kubelet
      - replaced
      - stopped
      - timed_out
    Token:
      title: Token
      description: It has its user's roles, but none above `role` or outside `cluster`
        and `namespace`.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        user:
          type: string
        role:
          enum:
          - administrator
          - operator
          - viewer
        cluster:
          anyOf:
          - type: string
          - type: 'null'
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        created_at:
          type: string
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
        expired:
          type: boolean
        used_at:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - name
      - user
      - role
      - cluster
      - namespace
      - created_at
      - expires_at
      - expired
      - used_at
    TokenPage:
      title: TokenPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Token'
      required:
      - next
      - results
    Total:
      title: Total
      description: '`free` counts only what is known to be free, and is null if all
        the rest is `unknown`.'
      type: object
      properties:
        resource:
          type: string
        total:
          type: integer
        held:
          type: integer
        reserved:
          type: integer
        free:
          anyOf:
          - type: integer
          - type: 'null'
        stranded:
          type: integer
        unhealthy:
          type: integer
        unknown:
          type: integer
      required:
      - resource
      - total
      - held
      - reserved
      - free
      - stranded
      - unhealthy
      - unknown
    UsagePoint:
      title: UsagePoint
      description: It holds until the next.
      type: object
      properties:
        at:
          type: string
        used:
          type: integer
        held:
          type: integer
      required:
      - at
      - used
      - held
    UsageSeries:
      title: UsageSeries
      type: object
      properties:
        resource:
          type: string
        points:
          type: array
          items:
            $ref: '#/components/schemas/UsagePoint'
      required:
      - resource
      - points
    UsageSeriesPage:
      title: UsageSeriesPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/UsageSeries'
      required:
      - next
      - results
    User:
      title: User
      description: '`groups` are as of the last single sign-on. `grants` are the user''s
        own, not the groups''.'
      type: object
      properties:
        name:
          type: string
        active:
          type: boolean
        sign_in:
          enum:
          - link
          - password
          - sso
        groups:
          type: array
          items:
            type: string
        grants:
          type: array
          items:
            $ref: '#/components/schemas/Grant'
        signed_in_at:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - name
      - active
      - sign_in
      - groups
      - grants
      - signed_in_at
    UserPage:
      title: UserPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/User'
      required:
      - next
      - results
    Utilisation:
      title: Utilisation
      description: '`percent` is null if unknown, and `reason` then says why.'
      type: object
      properties:
        percent:
          anyOf:
          - type: integer
          - type: 'null'
        idle_since:
          anyOf:
          - type: string
          - type: 'null'
        reason:
          type: string
      required:
      - percent
      - idle_since
      - reason
    Verdict:
      title: Verdict
      type: object
      properties:
        verdict:
          type: string
        reason:
          type: string
        summary:
          type: string
        containers:
          type: array
          items:
            $ref: '#/components/schemas/ContainerVerdict'
          default: []
        message:
          type: string
          default: ''
        outlook:
          type: string
          default: ''
        advice:
          type: string
          default: ''
        needs:
          type: array
          items:
            $ref: '#/components/schemas/Need'
          default: []
        in_the_way:
          type: array
          items:
            $ref: '#/components/schemas/Obstacle'
          default: []
        remedies:
          type: array
          items:
            $ref: '#/components/schemas/Remedy'
          default: []
        warnings:
          type: array
          items:
            type: string
          default: []
        estimate:
          type: boolean
          default: false
      required:
      - verdict
      - reason
      - summary
    Workload:
      title: Workload
      description: '`phases` and `reasons` count pods. `requests` adds up those that
        have not finished.'
      type: object
      properties:
        kind:
          type: string
        name:
          type: string
        namespace:
          type: string
        cluster:
          type: string
        pods:
          type: integer
        phases:
          type: object
          additionalProperties:
            type: integer
        reasons:
          type: object
          additionalProperties:
            type: integer
        requests:
          type: object
          additionalProperties:
            type: integer
        misaligned:
          type: integer
        stale:
          type: boolean
        last_seen:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - kind
      - name
      - namespace
      - cluster
      - pods
      - phases
      - reasons
      - requests
      - misaligned
      - stale
      - last_seen
    WorkloadPage:
      title: WorkloadPage
      type: object
      properties:
        next:
          anyOf:
          - type: string
          - type: 'null'
        results:
          type: array
          items:
            $ref: '#/components/schemas/Workload'
      required:
      - next
      - results
  securitySchemes:
    session:
      type: apiKey
      in: cookie
      name: slotboard_session
    token:
      type: http
      scheme: bearer
