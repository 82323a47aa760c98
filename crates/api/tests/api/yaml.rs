//! The expected values are those of sigs.k8s.io/yaml v1.6.

use rayward_api::yaml::to_json;
use serde_json::Value;

const READ: &[(&str, &str)] = &[
    ("# nothing", "null"),
    ("[yes, Off, y, N, yEs, 'yes', ~]", r#"[true, false, true, false, "yEs", "yes", null]"#),
    ("[010, 0o10, 0x1F, -0b11, 1_000, 089, 18446744073709551615]", "[8, 8, 31, -3, 1000, 89, 18446744073709551615]"),
    ("[3.10, 2.0, 1e3, .5, 1e400, -inf]", r#"[3.1, 2, 1000, 0.5, "1e400", "-inf"]"#),
    ("[2026-01-02, 1:30, 1.2.3]", r#"["2026-01-02", "1:30", "1.2.3"]"#),
    ("[!!str 1, !!int '1', !mine 1, !!binary aGk=]", r#"["1", 1, "1", "hi"]"#),
    ("{0x10: a, on: b, 1.50: c, 1e7: d}", r#"{"16": "a", "true": "b", "1.5": "c", "1e+07": "d"}"#),
    ("a: 1\na: 2", r#"{"a": 2}"#),
    ("a: |\n  text", r#"{"a": "text"}"#),
    ("a:\n  b: [\n1,\n]", r#"{"a": {"b": [1]}}"#),
    ("a: 1\n---\nb: [", r#"{"a": 1}"#),
    ("[&x {a: 1}, {<<: *x, a: 2}, {a: 2, <<: *x}]", r#"[{"a": 1}, {"a": 2}, {"a": 1}]"#),
    ("{<<: [{a: 1}, {a: 2, b: 2}], '<<': 3}", r#"{"a": 1, "b": 2, "<<": 3}"#),
];
const REJECTED: &[&str] = &["a: [", "a: b: c", "~: 1", "[a]: 1", "a: .nan", "<<: 1", "a: *b", "&a [*a]", "!!int x"];

#[test]
fn gives_the_values_that_kubernetes_does() {
    for (text, json) in READ {
        assert_eq!(to_json(text), Ok(serde_json::from_str::<Value>(json).unwrap()), "{text}");
    }
    for text in REJECTED {
        assert!(to_json(text).is_err(), "{text}");
    }
}

#[test]
fn errors_give_the_position() {
    assert_eq!(
        to_json("a: 1\nb: !!int x").unwrap_err().to_string(),
        "the value does not fit its tag (line 2, column 10)"
    );
}

#[test]
fn size_depth_and_aliases_are_bounded() {
    let error = |text: &str| to_json(text).unwrap_err().to_string();
    let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(error(&"a".repeat(3 << 20)).starts_with("longer than"));
    assert!(to_json(&nested(100, "1")).is_ok());
    assert!(error(&nested(101, "")).starts_with("nested more than"));
    assert!(error(&"- ".repeat(100_000)).starts_with("nested more than"));
    assert!(error(&format!("a: &a {}\nb: {}", nested(60, "1"), nested(60, "*a"))).starts_with("nested more than"));
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(error(&format!("a0: &a0 x\n{doubling}")).starts_with("aliases expand"));
}
