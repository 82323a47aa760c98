# Argo CD health checks. Merge them into its settings:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd.yaml
# Argo CD runs each script alone and without Lua's string library, so they share no code and use none of it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.ray.io_RayCluster: |
    local status, conditions = obj.status or {}, {}
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end
    local function holds(kind) return conditions[kind] ~= nil and conditions[kind].status == "True" end
    local function health(word, source) return {status = word, message = (source or {}).message or ""} end
    if status.observedGeneration ~= obj.metadata.generation then
      return health("Progressing", {message = "the operator has not seen this spec yet"})
    end
    if holds("Paused") then return health("Suspended", conditions.Paused) end
    if holds("SpecInvalid") then return health("Degraded", conditions.SpecInvalid) end
    if holds("RayClusterSuspended") then return health("Suspended", conditions.Ready) end
    if holds("Ready") then return health("Healthy", conditions.Ready) end
    -- Waiting for a node or for pods to go is ordinary, and ends by itself.
    local passing = {Starting = true, Unschedulable = true, SchedulingGated = true, Terminating = true, RayClusterSuspending = true}
    local ready = conditions.Ready
    return health((ready == nil or passing[ready.reason]) and "Progressing" or "Degraded", ready)

  resource.customizations.health.ray.io_RayJob: |
    local status, conditions = obj.status or {}, {}
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end
    local function holds(kind) return conditions[kind] ~= nil and conditions[kind].status == "True" end
    local function health(word, source) return {status = word, message = (source or {}).message or ""} end
    local state = status.jobDeploymentStatus
    if state == "Complete" then return health("Healthy", status) end
    if state == "Failed" then return health("Degraded", status) end
    if status.observedGeneration ~= obj.metadata.generation then
      return health("Progressing", {message = "the operator has not seen this spec yet"})
    end
    if holds("Paused") then return health("Suspended", conditions.Paused) end
    if holds("SpecInvalid") then return health("Degraded", conditions.SpecInvalid) end
    if state == "ValidationFailed" then return health("Degraded", status) end
    if state == "Suspended" then return health("Suspended", status) end
    -- As for a batch Job, a later sync wave waits for the end.
    return health("Progressing", status)

  resource.customizations.health.ray.io_RayService: |
    local status, conditions = obj.status or {}, {}
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end
    local function holds(kind) return conditions[kind] ~= nil and conditions[kind].status == "True" end
    local function health(word, source) return {status = word, message = (source or {}).message or ""} end
    if status.observedGeneration ~= obj.metadata.generation then
      return health("Progressing", {message = "the operator has not seen this spec yet"})
    end
    if holds("Paused") then return health("Suspended", conditions.Paused) end
    if holds("SpecInvalid") then return health("Degraded", conditions.SpecInvalid) end
    if holds("Suspended") then return health("Suspended", conditions.Suspended) end
    for _, kind in ipairs({"ServeConfigInvalid", "UpgradeAbandoned"}) do
      if holds(kind) then return health("Degraded", conditions[kind]) end
    end
    local ready = conditions.Ready or {}
    if ready.reason == "ZeroServeEndpoints" or ready.reason == "InitializingTimeout" then return health("Degraded", ready) end
    if not holds("Ready") then return health("Progressing", ready) end
    if holds("UpgradeInProgress") then return health("Progressing", conditions.UpgradeInProgress) end
    if holds("Degraded") then return health("Degraded", conditions.Degraded) end
    return health("Healthy", ready)

  resource.customizations.health.ray.io_RayCronJob: |
    local status, conditions = obj.status or {}, {}
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end
    local function holds(kind) return conditions[kind] ~= nil and conditions[kind].status == "True" end
    local function health(word, source) return {status = word, message = (source or {}).message or ""} end
    if holds("Paused") then return health("Suspended", conditions.Paused) end
    if holds("SpecInvalid") then return health("Degraded", conditions.SpecInvalid) end
    if (obj.spec or {}).suspend then return health("Suspended", conditions.Suspended) end
    -- A tick that waits for the last job is what its concurrency policy asks for.
    local passing = {JobStillActive = true, ReplacingJob = true}
    if holds("Blocked") and not passing[conditions.Blocked.reason] then return health("Degraded", conditions.Blocked) end
    return health("Healthy", conditions.Blocked)
