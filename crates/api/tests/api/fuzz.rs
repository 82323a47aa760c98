//! The parsers and the rules, on generated and on mangled input.

use rayward_api::{FeatureGates, Quantity, RayVersion, parse_duration, yaml};
use rayward_fuzz::{Rng, cases, mutate_json, mutate_text, pick, words};
use serde_json::{Value, json};

use crate::fixtures::{SECRET, all_gates, check, resource};

/// Errors end up in a status, whatever the length of the input.
fn assert_brief(error: impl ToString) {
    assert!(error.to_string().len() < 1000, "{}", error.to_string());
}

#[test]
fn a_quantity_is_its_number_times_its_suffix() {
    let suffixes =
        [("", 1.0), ("m", 1e-3), ("k", 1e3), ("G", 1e9), ("Ki", 1024.0), ("Gi", 1073741824.0), ("e-2", 0.01)];
    cases(3000, |random| {
        let number = format!("{}.{}", random.i32(-99_999..99_999), random.u32(..9999));
        let (suffix, factor) = *pick(random, &suffixes);
        let (text, expected) = (format!("{number}{suffix}"), number.parse::<f64>().unwrap() * factor);
        let found = text.parse::<Quantity>().unwrap().as_f64();
        assert!((found - expected).abs() <= 1e-9 + expected.abs() * 1e-12, "{text} is {found}");

        match mutate_text(random, &text).parse::<Quantity>() {
            Ok(amount) => {
                let product = amount * random.i64(..) + amount;
                assert_eq!([amount, product].map(|it| it.to_string().parse()), [Ok(amount), Ok(product)]);
            }
            Err(error) => assert_brief(error),
        }
    });
}

#[test]
fn a_duration_is_the_sum_of_its_terms() {
    let units = [("ns", 1), ("µs", 1000), ("ms", 1_000_000), ("s", 1_000_000_000), ("h", 3_600_000_000_000_i128)];
    cases(3000, |random| {
        let (mut text, mut nanos) = (String::new(), 0);
        for _ in 0..random.usize(1..4) {
            let ((unit, size), hundredths) = (*pick(random, &units), random.i128(0..200_000_000));
            text += &format!("{}.{:02}{unit}", hundredths / 100, hundredths % 100);
            nanos += hundredths * size / 100;
        }
        let found = parse_duration(&text).ok().map(|duration| duration.as_nanos());
        assert_eq!(found, i64::try_from(nanos).ok().map(i128::from), "{text}");

        match parse_duration(&mutate_text(random, &text)) {
            Ok(duration) => assert_eq!(parse_duration(&format!("{}ns", duration.as_nanos())), Ok(duration)),
            Err(error) => assert_brief(error),
        }
    });
}

#[test]
fn a_version_survives_printing_and_any_suffix() {
    cases(3000, |random| {
        let version = RayVersion::new(random.u64(..9), random.u64(..), random.u64(..99));
        let text = format!("{version}{}", pick(random, &["", "rc1", "-py312", ".dev0"]));
        assert_eq!(RayVersion::parse(&text), Some(version));
        if let Some(mangled) = RayVersion::parse(&mutate_text(random, &text)) {
            assert_eq!(RayVersion::parse(&mangled.to_string()), Some(mangled));
        }
    });
}

#[test]
fn the_last_setting_of_each_gate_wins() {
    cases(2000, |random| {
        let settings =
            (0..random.usize(..20)).map(|_| format!("{}={},", pick(random, FeatureGates::NAMES), random.bool()));
        let (list, on) = (settings.collect::<String>(), random.bool());
        let overrides: String = FeatureGates::NAMES.iter().map(|name| format!("{name} = {on},")).collect();
        assert_eq!(format!("{list}{overrides}").parse(), Ok(all_gates(on)));
        let mangled = mutate_text(random, &list);
        match mangled.parse::<FeatureGates>() {
            Ok(_) => assert_eq!(format!("{mangled},{overrides}").parse(), Ok(all_gates(on))),
            Err(error) => assert_brief(error),
        }
    });
}

fn any_json(random: &mut Rng, depth: usize) -> Value {
    let text =
        |random: &mut Rng| words(random, &["a", "on", "1", "~", " ", "\n", ": ", "#", "\"", "'", "\\", "é", "😀"], 5);
    match random.usize(..if depth == 0 { 5 } else { 8 }) {
        0 => pick(random, &[json!(null), json!(true), json!(u64::MAX)]).clone(),
        1 => random.i64(..).into(),
        2 => (f64::from(random.i16(..)) + 0.5).into(),
        3 | 4 => text(random).into(),
        5 => (0..random.usize(..4)).map(|_| any_json(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), any_json(random, depth - 1))).collect(),
    }
}

#[test]
fn json_is_yaml_for_itself() {
    cases(2000, |random| {
        let value = any_json(random, 4);
        for text in [format!("{value}"), format!("{value:#}")] {
            assert_eq!(yaml::to_json(&text).as_ref(), Ok(&value), "{text}");
        }
    });
}

#[test]
fn a_plain_scalar_is_itself_or_the_number_that_it_spells() {
    cases(5000, |random| {
        let text = format!("1{}", words(random, &["0", "7", "9", "99999999999", "_", ".", "e", "e-", "x", "é"], 5));
        let text = format!("{}{text}", pick(random, &["", "-", "+", "."]));
        match yaml::to_json(&text) {
            Ok(Value::String(found)) => assert_eq!(found, text),
            found => assert_eq!(found.unwrap().as_f64(), text.replace('_', "").parse().ok(), "{text}"),
        }
    });
}

#[test]
fn mangled_yaml_gives_json_or_a_brief_error_that_quotes_no_value() {
    let document = format!(
        "%YAML 1.1\n---\nbase: &base\n  pip: [a==1, 'b', \"c\\n\"]\n  n: !!int 0x1F\nenv_vars:\n  <<: *base\n  KEY: {SECRET}\n  \
         ? 1.5\n  : !!binary aGk=\nlist:\n- |+\n  text\n- >-\n  folded\n- {{a: .5, b: ~}} # note\n...\n"
    );
    assert!(yaml::to_json(&document).is_ok());
    cases(3000, |random| match yaml::to_json(&mutate_text(random, &document)) {
        Ok(value) => drop(serde_json::from_str::<Value>(&value.to_string()).unwrap()),
        Err(error) => {
            assert!(!error.to_string().contains(SECRET), "{error}");
            assert_brief(error);
        }
    });
}

#[test]
fn a_mangled_spec_is_valid_or_names_its_field() {
    cases(2000, |random| {
        let mut mangled = resource(pick::<&str>(random, &["RayCluster", "RayJob", "RayService", "RayCronJob"]));
        (0..random.usize(1..4)).for_each(|_| mutate_json(random, &mut mangled["spec"]));
        if let Err(error) = check(&mangled, &all_gates(random.bool())) {
            assert!(error.path.starts_with("spec") && !error.message.is_empty(), "{error}");
            assert_brief(error);
        }
    });
}
