//! The parsers and the rules, on generated and on mangled input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rayward_api::{FeatureGates, Quantity, RayVersion, parse_duration, yaml};
use serde_json::{Value, json};

use crate::fixtures::{SECRET, all_gates, check, resource};
use crate::properties::{for_all, json_edit, text_edit, words};

/// Errors end up in a status, whatever the length of the input.
fn assert_brief(error: impl ToString) {
    assert!(error.to_string().len() < 1000, "{}", error.to_string());
}

#[test]
fn a_quantity_is_its_number_times_its_suffix() {
    let suffixes =
        [("", 1.0), ("m", 1e-3), ("k", 1e3), ("G", 1e9), ("Ki", 1024.0), ("Gi", 1073741824.0), ("e-2", 0.01)];
    let number = (-99_999..99_999, 0..9999).prop_map(|(whole, fraction)| format!("{whole}.{fraction}"));
    for_all(
        3000,
        (number, select(suffixes.to_vec()), text_edit(), any::<i64>()),
        |(number, (suffix, factor), edit, times)| {
            let (text, expected) = (format!("{number}{suffix}"), number.parse::<f64>().unwrap() * factor);
            let found = text.parse::<Quantity>().unwrap().as_f64();
            assert!((found - expected).abs() <= 1e-9 + expected.abs() * 1e-12, "{text} is {found}");

            match edit.text(&text).parse::<Quantity>() {
                Ok(amount) => {
                    let product = amount * times + amount;
                    assert_eq!([amount, product].map(|it| it.to_string().parse()), [Ok(amount), Ok(product)]);
                }
                Err(error) => assert_brief(error),
            }
        },
    );
}

#[test]
fn a_duration_is_the_sum_of_its_terms() {
    let units = [("ns", 1), ("µs", 1000), ("ms", 1_000_000), ("s", 1_000_000_000), ("h", 3_600_000_000_000_i128)];
    for_all(3000, (vec((select(units.to_vec()), 0..200_000_000_i128), 1..4), text_edit()), |(terms, edit)| {
        let (mut text, mut nanos) = (String::new(), 0);
        for ((unit, size), hundredths) in terms {
            text += &format!("{}.{:02}{unit}", hundredths / 100, hundredths % 100);
            nanos += hundredths * size / 100;
        }
        let found = parse_duration(&text).ok().map(|duration| duration.as_nanos());
        assert_eq!(found, i64::try_from(nanos).ok().map(i128::from), "{text}");

        match parse_duration(&edit.text(&text)) {
            Ok(duration) => assert_eq!(parse_duration(&format!("{}ns", duration.as_nanos())), Ok(duration)),
            Err(error) => assert_brief(error),
        }
    });
}

#[test]
fn a_version_survives_printing_and_any_suffix() {
    let version =
        (0..9_u64, any::<u64>(), 0..99_u64).prop_map(|(major, minor, patch)| RayVersion::new(major, minor, patch));
    for_all(3000, (version, select(&["", "rc1", "-py312", ".dev0"]), text_edit()), |(version, suffix, edit)| {
        let text = format!("{version}{suffix}");
        assert_eq!(RayVersion::parse(&text), Some(version));
        if let Some(mangled) = RayVersion::parse(&edit.text(&text)) {
            assert_eq!(RayVersion::parse(&mangled.to_string()), Some(mangled));
        }
    });
}

#[test]
fn the_last_setting_of_each_gate_wins() {
    let setting = (select(FeatureGates::NAMES), any::<bool>()).prop_map(|(name, on)| format!("{name}={on},"));
    for_all(2000, (vec(setting, 0..20), any::<bool>(), text_edit()), |(settings, on, edit)| {
        let list = settings.concat();
        let overrides: String = FeatureGates::NAMES.iter().map(|name| format!("{name} = {on},")).collect();
        assert_eq!(format!("{list}{overrides}").parse(), Ok(all_gates(on)));
        let mangled = edit.text(&list);
        match mangled.parse::<FeatureGates>() {
            Ok(_) => assert_eq!(format!("{mangled},{overrides}").parse(), Ok(all_gates(on))),
            Err(error) => assert_brief(error),
        }
    });
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = words(&["a", "on", "1", "~", " ", "\n", ": ", "#", "\"", "'", "\\", "é", "😀"], 5);
    let scalar = prop_oneof![
        1 => select(vec![json!(null), json!(true), json!(u64::MAX)]),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<i16>().prop_map(|whole| Value::from(f64::from(whole) + 0.5)),
        2 => text.clone().prop_map(Value::from),
    ];
    (0..4).fold(scalar.clone().boxed(), |inner, _| {
        let list = vec(inner.clone(), 0..4).prop_map(Value::from);
        let map = vec((text.clone(), inner), 0..4).prop_map(Value::from_iter);
        prop_oneof![5 => scalar.clone(), 1 => list, 2 => map].boxed()
    })
}

#[test]
fn json_is_yaml_for_itself() {
    for_all(2000, any_json(), |value| {
        for text in [format!("{value}"), format!("{value:#}")] {
            assert_eq!(yaml::to_json(&text).as_ref(), Ok(&value), "{text}");
        }
    });
}

#[test]
fn a_plain_scalar_is_itself_or_the_number_that_it_spells() {
    let digits = words(&["0", "7", "9", "99999999999", "_", ".", "e", "e-", "x", "é"], 5);
    for_all(5000, (select(&["", "-", "+", "."]), digits), |(sign, digits)| {
        let text = format!("{sign}1{digits}");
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
    for_all(3000, text_edit(), |edit| match yaml::to_json(&edit.text(&document)) {
        Ok(value) => drop(serde_json::from_str::<Value>(&value.to_string()).unwrap()),
        Err(error) => {
            assert!(!error.to_string().contains(SECRET), "{error}");
            assert_brief(error);
        }
    });
}

#[test]
fn a_mangled_spec_is_valid_or_names_its_field() {
    let kind = select(&["RayCluster", "RayJob", "RayService", "RayCronJob"]);
    for_all(2000, (kind, vec(json_edit(), 1..4), any::<bool>()), |(kind, edits, on)| {
        let mut mangled = resource(kind);
        edits.iter().for_each(|edit| edit.apply(&mut mangled["spec"]));
        if let Err(error) = check(&mangled, &all_gates(on)) {
            assert!(error.path.starts_with("spec") && !error.message.is_empty(), "{error}");
            assert_brief(error);
        }
    });
}
