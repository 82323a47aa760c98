//! Kubernetes' rules for a pod's spec.

use std::collections::{BTreeMap, BTreeSet};

use rayward_api::validate::names::{is_dns_label, is_dns_subdomain};

use super::container;
use super::rules::{one_of, refuse_if};
use crate::lint::field::{Field, quoted};
use crate::lint::findings::{Judge, Notes};
use crate::lint::{labels, spelling};

/// With the rules that only hold once the operator has added its volumes.
pub fn check_whole(spec: &Field, notes: &mut Notes) {
    check(spec, notes);
    let volumes: BTreeSet<&str> = spec.at("volumes").items().iter().map(|volume| volume.at("name").text()).collect();
    for mount in containers(spec).iter().flat_map(|container| container.at("volumeMounts").items()) {
        let name = mount.at("name");
        if !volumes.contains(name.text()) {
            let meant = spelling::closest(name.text(), volumes.iter().copied().take(100));
            let advice = meant.map_or("add it to the pod's volumes".into(), |meant| format!("did you mean {meant}?"));
            notes.reject(Judge::Child, &name.path, format!("the pod has no volume {}", quoted(name.text())), advice);
        }
    }
}

pub fn check(spec: &Field, notes: &mut Notes) {
    let mut named = BTreeMap::new();
    for container in containers(spec) {
        container::check(&container, notes);
        let name = container.at("name");
        if let Some(earlier) = named.insert(name.text(), name.clone()).filter(|_| name.is_set()) {
            // The operator's containers come last, so the earlier one is the user's.
            let message = "is also the name of another container, perhaps one that the operator adds";
            notes.reject(Judge::Child, &earlier.path, message, "rename this container");
        }
    }
    spec.at("volumes").items().iter().for_each(|it| volume(it, notes));
    spec.at("tolerations").items().iter().for_each(|it| toleration(it, notes));
    labels::check(&spec.at("nodeSelector"), Judge::Child, notes);
    node_affinity(&spec.at("affinity.nodeAffinity"), notes);
    one_of(&spec.at("restartPolicy"), &["Always", "OnFailure", "Never"], notes);
    one_of(&spec.at("dnsPolicy"), &["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"], notes);
    for name in ["serviceAccountName", "priorityClassName", "runtimeClassName", "nodeName"].map(|it| spec.at(it)) {
        let is_wrong = name.is_set() && !is_dns_subdomain(name.text());
        refuse_if(is_wrong, &name, "is not a valid name", labels::DNS_NAME, notes);
    }
    for name in ["hostname", "subdomain"].map(|it| spec.at(it)) {
        refuse_if(name.is_set() && !is_dns_label(name.text()), &name, "is not a valid name", labels::DNS_LABEL, notes);
    }
    let debuggers = spec.at("ephemeralContainers");
    refuse_if(debuggers.item(0).is_set(), &debuggers, "cannot be set on a new pod", "use kubectl debug", notes);
}

fn containers<'a>(spec: &Field<'a>) -> Vec<Field<'a>> {
    [spec.at("containers").items(), spec.at("initContainers").items()].concat()
}

fn volume(volume: &Field, notes: &mut Notes) {
    let name = volume.at("name");
    refuse_if(!is_dns_label(name.text()), &name, "is not a valid name", labels::DNS_LABEL, notes);
    refuse_if(volume.entries().len() > 2, volume, "has more than one source", "make a volume for each", notes);
    let essentials =
        [("configMap", "name"), ("secret", "secretName"), ("persistentVolumeClaim", "claimName"), ("hostPath", "path")];
    for (source, name) in essentials.map(|(source, name)| (volume.at(source), name)) {
        let field = source.at(name);
        refuse_if(source.is_set() && !field.is_set(), &field, "is required", &format!("add {name}"), notes);
        let mode = source.at("defaultMode");
        let is_outside = mode.value.as_i64().is_some_and(|mode| !(0..=0o777).contains(&mode));
        let advice = "write it in octal with a leading zero, such as 0755";
        refuse_if(is_outside, &mode, "is not a file mode", advice, notes);
    }
}

fn toleration(toleration: &Field, notes: &mut Notes) {
    let [key, operator, value] = ["key", "operator", "value"].map(|name| toleration.at(name));
    // Lt and Gt need Kubernetes 1.35 and a feature gate.
    one_of(&operator, &["Equal", "Exists", "Lt", "Gt"], notes);
    one_of(&toleration.at("effect"), &["NoSchedule", "PreferNoSchedule", "NoExecute"], notes);
    let takes_any = operator.text() == "Exists";
    refuse_if(takes_any && value.is_set(), &value, "must be empty with the operator Exists", "remove value", notes);
    refuse_if(!takes_any && !key.is_set(), &key, "is required unless the operator is Exists", "add key", notes);
    labels::value(&value, Judge::Child, notes);
    if key.is_set() {
        labels::key(key.text(), &key, Judge::Child, notes);
    }
}

fn node_affinity(affinity: &Field, notes: &mut Notes) {
    let required = affinity.at("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms").items();
    let preferred = affinity.at("preferredDuringSchedulingIgnoredDuringExecution").items();
    let terms = required.into_iter().chain(preferred.iter().map(|term| term.at("preference")));
    for expression in terms.flat_map(|term| term.at("matchExpressions").items()) {
        let (operator, values) = (expression.at("operator"), expression.at("values"));
        one_of(&operator, &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"], notes);
        let (needs_values, has_values) = (!operator.text().contains("Exist"), values.item(0).value.is_string());
        refuse_if(needs_values && !has_values, &values, "is required with this operator", "add values", notes);
        refuse_if(has_values && !needs_values, &values, "must be empty with this operator", "remove values", notes);
    }
}
