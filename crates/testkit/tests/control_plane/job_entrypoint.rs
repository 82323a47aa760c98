//! What reaches Ray of a job's entrypoint, runtime environment, metadata and resources.

use rayward_testkit::*;

const AWKWARD_COMMAND: &str =
    "cd /data && python 'a b.py' \"$HOME\" | tee `date`;\necho $(RAY_JOB_SUBMISSION_ID) $$ \\ é";
const AWKWARD_TEXT: &str = "it's $HOME, `id`, \"$(PYTHONUNBUFFERED)\", $$ and \\n";

crate::cases!(settings_reach_ray: k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode");

fn settings_reach_ray(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(
        job("demo")
            .mode(mode)
            .set("/spec/runtimeEnvYAML", "env_vars:\n  MODE: fast\npip: [numpy]\n")
            .set("/spec/metadata", json!({"team": "search"}))
            .set("/spec/entrypointNumCpus", 0.5)
            .set("/spec/entrypointNumGpus", 0.25)
            .set("/spec/entrypointResources", r#"{"licence": 2}"#),
    );

    let request = t.driver(1).request();

    assert_eq!(request["runtime_env"], json!({"env_vars": {"MODE": "fast"}, "pip": ["numpy"]}));
    assert_eq!(request["metadata"]["team"], "search");
    for (path, amount) in
        [("/entrypoint_num_cpus", 0.5), ("/entrypoint_num_gpus", 0.25), ("/entrypoint_resources/licence", 2.0)]
    {
        assert_eq!(request.at(path).as_f64(), Some(amount), "{path}");
    }
    job.wait_running();
    assert_eq!(job.warnings(), [Value::Null; 0]);
}

crate::cases!(on_request_the_submitters_shell_runs_the_rest:
    and = "python train.py && echo in-the-submitter",
    pipe = "python train.py | sed 's/.*/in-the-submitter/'",
    lines = "python train.py\necho in-the-submitter",
);

fn on_request_the_submitters_shell_runs_the_rest(entrypoint: &str) {
    let t = Test::control_plane();
    let job = t.create(job("demo").annotate("rayward/entrypoint", "Shell").entrypoint(entrypoint));

    assert_eq!(t.driver(1).request()["entrypoint"], "python train.py");

    job.running_submitter(None).wait_for_output("in-the-submitter");
    t.driver(1).succeed();
    job.wait_succeeded();
}

crate::cases!(by_default_the_whole_job_reaches_ray_and_no_event_quotes_it:
    k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode",
);

fn by_default_the_whole_job_reaches_ray_and_no_event_quotes_it(mode: &str) {
    let t = Test::control_plane();
    let entrypoint = "cd /app && python 'a b.py' --home $HOME --key hunter2 | tee `date`;\nexit $?";
    let env = json!({"env_vars": {"BIN": "${TOOLS}/bin", "PASSWORD": "pa$word $$ $(id)"}});
    let manifest = job("demo").mode(mode).entrypoint(entrypoint).set("/spec/metadata/note", AWKWARD_TEXT);
    let job = t.create(manifest.set("/spec/runtimeEnvYAML", env.to_string()));

    let request = t.driver(1).request();

    assert_eq!((request.text("/entrypoint"), request.text("/metadata/note")), (entrypoint, AWKWARD_TEXT));
    assert_eq!(request["runtime_env"], env);
    t.driver(1).exit(3);
    assert!(job.wait_failed("AppFailed").text("/status/message").contains("exit code 3"));
    job.wait_for_warning(&["exit code 3"]);
    assert!(!json!(job.warnings()).to_string().contains("hunter2"));
}

crate::cases!(the_submitters_own_variables_are_filled_in: by_default = "Auto", by_its_shell = "Shell");

fn the_submitters_own_variables_are_filled_in(style: &str) {
    let t = Test::control_plane();
    t.create(object(Kind::SECRET, "store").set("/stringData/key", "pa$word"));
    let secret = json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "store", "key": "key"}}});
    t.create(
        job("demo")
            .annotate("rayward/entrypoint", style)
            .entrypoint("python train.py --bucket $BUCKET --run $RAY_JOB_SUBMISSION_ID")
            .set("/spec/runtimeEnvYAML", "env_vars: {OUT: $BUCKET/out, KEY: $KEY}")
            .in_submitter("/containers/0/env/-", json!({"name": "BUCKET", "value": "models"}))
            .in_submitter("/containers/0/env/-", secret),
    );

    let request = t.driver(1).request();

    assert_eq!(request["entrypoint"], format!("python train.py --bucket models --run {}", t.driver(1).id()));
    assert_eq!(request["runtime_env"]["env_vars"], json!({"OUT": "models/out", "KEY": "pa$word"}));
}

crate::cases!(awkward_text_reaches_ray_byte_for_byte:
    verbatim_k8s_job = ("K8sJobMode", "Verbatim"),
    verbatim_sidecar = ("SidecarMode", "Verbatim"),
    http = ("HTTPMode", "Shell"),
);

fn awkward_text_reaches_ray_byte_for_byte((mode, style): (&str, &str)) {
    let t = Test::control_plane();
    let env = json!({"env_vars": {"NOTE": AWKWARD_TEXT}});
    let manifest = job("demo").mode(mode).annotate("rayward/entrypoint", style).entrypoint(AWKWARD_COMMAND);
    let job = t.create(manifest.set("/spec/runtimeEnvYAML", env.to_string()).set("/spec/metadata/note", AWKWARD_TEXT));

    let request = t.driver(1).request();

    assert_eq!(request["entrypoint"], AWKWARD_COMMAND);
    assert_eq!(request["runtime_env"], env);
    assert_eq!(request["metadata"]["note"], AWKWARD_TEXT);
    t.driver(1).succeed();
    job.wait_succeeded();
    assert_eq!(job.warnings(), [Value::Null; 0]);
}

crate::cases!(a_job_id_stays_text: k8s_job = "K8sJobMode", http = "HTTPMode");

fn a_job_id_stays_text(mode: &str) {
    let t = Test::control_plane();
    let id = "run 7?a=b#c;$HOME";
    let job = t.create(job("demo").mode(mode).set("/spec/jobId", id));

    assert_eq!(t.driver(1).id(), id);

    t.driver(1).succeed();
    job.wait_succeeded();
}

crate::cases!(quoted_words_mean_the_same_whether_or_not_rays_client_has_work_to_do:
    plain = (json!({"env_vars": {"MODE": "fast"}}), false),
    packages = (json!({"pip": ["numpy"]}), true),
);

fn quoted_words_mean_the_same_whether_or_not_rays_client_has_work_to_do((env, is_started): (Value, bool)) {
    let t = Test::control_plane();
    let job = t.create(
        job("demo")
            .annotate("rayward/entrypoint", "Shell")
            .entrypoint(r#"python train.py "two words" "" 'f("$x")' -- --no-wait"#)
            .set("/spec/runtimeEnvYAML", env.to_string())
            .set("/spec/metadata", json!({"team": "search"}))
            .set("/spec/entrypointNumCpus", 0.5)
            .set("/spec/entrypointResources", r#"{"licence": 2}"#)
            .in_submitter("/containers/0/env/-", json!({"name": "RAY_ADDRESS", "value": "auto"})),
    );

    let request = t.driver(1).request();

    assert_eq!(request["entrypoint"], r#"python train.py 'two words' '' 'f("$x")' -- --no-wait"#);
    assert_eq!((&request["runtime_env"], &request["metadata"]), (&env, &json!({"team": "search"})));
    assert_eq!(
        (&request["entrypoint_num_cpus"], &request["entrypoint_resources"]),
        (&json!(0.5), &json!({"licence": 2}))
    );
    let submitter = job.running_submitter(None);
    submitter.wait_for_output("submitted successfully");
    assert_eq!(t.node().output(submitter.name()).contains("Ray's client has started"), is_started);
}

crate::cases!(a_local_requirements_file_is_inlined: pip = "pip", uv = "uv");

fn a_local_requirements_file_is_inlined(tool: &str) {
    let t = Test::control_plane();
    let file = t.folder().join("requirements.txt");
    std::fs::write(&file, "numpy\nemoji\n").unwrap();
    let manifest = job("demo").annotate("rayward/entrypoint", "Verbatim");
    t.create(manifest.set("/spec/runtimeEnvYAML", json!({tool: file}).to_string()));

    assert_eq!(t.driver(1).request()["runtime_env"][tool]["packages"], json!(["numpy", "emoji"]));
}
