//! The default token, and users' own choices, on a manifest with no `authOptions`.

use rayward_testkit::*;

use crate::user::rayward;

fn is_secure_by_default() -> bool {
    ray_version().split('.').nth(1).and_then(|minor| minor.parse().ok()) >= Some(61)
}

fn forbid_secrets(t: &Test) -> Resource<'_> {
    let quota = t.create(object(Kind::QUOTA, "no-secrets").set("/spec/hard/secrets", "0"));
    quota.wait_for("/status/used/secrets", "0");
    quota
}

#[test]
#[ignore = "slow"]
fn the_default_token_secures_a_new_ray_and_leaves_an_old_one_open() {
    let t = Test::end_to_end();
    let users = t.create(object(Kind::SECRET, "demo").set("/stringData/auth_token", "unrelated"));
    let cluster = t.create(cluster("demo"));
    t.create(job("job").on_cluster("demo").entrypoint("echo admitted")).wait_succeeded();
    assert!(rayward(&t, "logs job").exits_with(0).stdout().contains("admitted"));

    let status = rayward(&t, "status demo").exits_with(0).stdout();
    let command = status.lines().find(|line| line.contains("kubectl get secret")).expect(&status);
    let token = run("bash", &["-c", command], "").ok();

    let (dashboard, expected) = (cluster.dashboard(), if is_secure_by_default() { 401 } else { 200 });
    assert_eq!(dashboard.without_token().get("/api/jobs/").code, expected);
    assert_eq!(dashboard.with_token(&token).get("/api/jobs/").code, 200);
    assert_eq!(pod::secret_value(&users.get(), "auth_token").unwrap(), "unrelated");
}

#[test]
#[ignore = "slow"]
fn a_quota_on_secrets_holds_back_only_a_ray_that_needs_the_token() {
    let t = Test::end_to_end();
    let quota = forbid_secrets(&t);
    let job = t.create(job("demo").entrypoint("true"));

    if is_secure_by_default() {
        job.wait_for_message(&["without a token", "no-secrets"]);
        quota.delete();
        t.until("the Secret is made", || !t.list(Kind::SECRET).is_empty());
        // Spares the test the kubelet's minute between two looks at a volume.
        job.cluster().head().delete_now();
    }

    job.wait_succeeded();
}

/// Runs a job whose head has these `envFrom` and a Secret at `/mine`, and gives Ray's replies to no token and to that one.
fn run_with_env_from(variables: Value) -> [u16; 2] {
    let t = Test::end_to_end();
    t.create(object(Kind::SECRET, "mine").set("/stringData/token", "sesame"));
    t.create(object(Kind::CONFIG_MAP, "settings").set("/data", variables));
    let job = t.create(
        job("demo")
            .entrypoint("echo admitted")
            .in_head("/containers/0/envFrom/-/configMapRef/name", "settings")
            .in_head("/containers/0/volumeMounts/-", json!({"name": "mine", "mountPath": "/mine"}))
            .in_head("/volumes/-", json!({"name": "mine", "secret": {"secretName": "mine"}})),
    );
    job.wait_succeeded();
    assert!(rayward(&t, "logs demo").exits_with(0).stdout().contains("admitted"));
    let dashboard = job.cluster().dashboard();
    [dashboard.without_token(), dashboard.with_token("sesame")].map(|client| client.get("/api/jobs/").code)
}

#[test]
#[ignore = "slow"]
fn authentication_can_be_turned_off_in_env_from() {
    assert_eq!(run_with_env_from(json!({"RAY_AUTH_MODE": "disabled"}))[0], 200);
}

#[test]
#[ignore = "slow"]
fn a_token_file_named_in_env_from_wins() {
    assert_eq!(run_with_env_from(json!({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": "/mine/token"})), [401, 200]);
}
