use rayward_api::{FeatureGateError, FeatureGates, RayVersion, parse_duration};

#[test]
fn versions_need_two_numbers_and_ignore_the_rest() {
    for (text, patch) in [("2.52", 0), (" v2.52.1", 1), ("2.52.3-py312", 3), ("2.52.0rc1", 0), ("2.52.dev0", 0)] {
        assert_eq!(RayVersion::parse(text), Some(RayVersion::new(2, 52, patch)), "{text}");
    }
    for text in ["", "2", "2.", "nightly", "02.52", "2..52", "2.99999999999999999999"] {
        assert_eq!(RayVersion::parse(text), None, "{text}");
    }
    assert!(RayVersion::parse("2.9.3") < RayVersion::parse("2.10"));
}

#[test]
fn durations_have_gos_syntax() {
    for (text, millis) in [("0", 0), ("1.5h30m", 7_200_000), ("1s1m", 61_000), ("-.5s", -500), ("2000µs", 2)] {
        assert_eq!(parse_duration(text).map(|duration| duration.as_millis()), Ok(millis), "{text}");
    }
    for text in ["", "5", "s", ".s", "1d", "1h 5m", "1m5", "1.2.3s", "2562048h", "99999999999999999999999h"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn gates_that_are_not_named_keep_their_defaults() {
    let expected = FeatureGates { ray_cluster_mtls: true, ray_cron_job: false, ..Default::default() };
    assert_eq!("RayClusterMTLS=true, RayCronJob = false,".parse(), Ok(expected));
    assert_eq!("".parse(), Ok(FeatureGates::default()));
    assert_eq!("Typo=true".parse::<FeatureGates>(), Err(FeatureGateError::Unknown("Typo".into())));
    assert_eq!("RayCronJob".parse::<FeatureGates>(), Err(FeatureGateError::BadValue("RayCronJob".into())));
}
