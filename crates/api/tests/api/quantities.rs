use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rayward_api::Quantity;
use serde_json::json;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

/// What k8s.io/apimachinery v0.36 prints for each text after adding it to zero.
const CANONICAL: &[(&str, &str)] = &[
    ("0Gi", "0"),
    ("+007", "7"),
    ("0.5", "500m"),
    ("-1.5", "-1500m"),
    ("1000m", "1"),
    ("12000", "12k"),
    ("1024", "1024"),
    ("1.G", "1G"),
    ("1.5Gi", "1536Mi"),
    ("1024Ki", "1Mi"),
    ("1.5Ki", "1536"),
    ("0.5Ki", "512"),
    ("0.9765625Ki", "1k"),
    ("0.1Gi", "107374182400m"),
    ("9Ei", "9223372036854775807"),
    ("1E", "1E"),
    ("1E3", "1e3"),
    ("1e4", "10e3"),
    ("1e-1", "100e-3"),
    ("1e-20", "1e-9"),
    ("0.0000000001", "1n"),
    ("-1.0000000000000000000000000000000000000000001", "-1000000001n"),
    ("m", "0"),
];
const REJECTED: &[&str] =
    &["", "1e1.5", "1K", "1ki", "1GB", "1 Gi", "1e", "1.2.3", "--1", "Ei", "1e99999999999999999999"];

#[test]
fn reads_and_prints_as_kubernetes_does() {
    for (text, canonical) in CANONICAL {
        assert_eq!(quantity(text).to_string(), *canonical, "{text}");
    }
    for text in REJECTED {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn reads_json_strings_and_numbers() {
    assert_eq!(Quantity::from_json(&json!(" 2Gi ")), Ok(quantity("2Gi")));
    assert_eq!(Quantity::from_json(&json!(2)), Ok(quantity("2000m")));
    assert_eq!(Quantity::from_json(&json!(0.1)), Ok(quantity("100m")));
    assert!(Quantity::from_json(&json!(true)).is_err());
}

#[test]
fn a_sum_keeps_the_notation_of_its_first_term() {
    let sum = |terms: &[&str]| terms.iter().copied().map(quantity).sum::<Quantity>().to_string();
    assert_eq!(sum(&["0", "1Gi", "512Mi"]), "1536Mi");
    assert_eq!(sum(&["1G", "1Ki"]), "1000001024");
    assert_eq!(sum(&["100m", "200m", "700m"]), "1");
}

#[test]
fn rounds_away_from_zero_and_saturates() {
    assert_eq!(["1", "1001m", "1n", "-1500m"].map(|text| quantity(text).ceil_i64()), [1, 2, 1, -2]);
    assert_eq!(["100m", "3Ti"].map(|text| quantity(text).as_f64()), [0.1, 3.0 * 2_f64.powi(40)]);
    let huge = quantity("1e2000000000");
    assert_eq!((huge.ceil_i64(), (huge * -1).ceil_i64()), (i64::MAX, i64::MIN));
    assert_eq!([huge + huge, huge * i64::MAX], [huge; 2]);
    assert_eq!((quantity("1E") * 5000).to_string(), "5e21");
}

const FRAGMENTS: &[&str] = &["9999999999", "0", ".", "e", "E", "i", "-", "é"];

fn any_quantity() -> impl Strategy<Value = Quantity> {
    let suffixes = vec!["", "n", "u", "m", "k", "M", "G", "Ki", "Mi", "Gi", "Ti", "e3", "e-4"];
    (-99_999..99_999, 0..1000, select(suffixes))
        .prop_map(|(whole, fraction, suffix)| quantity(&format!("{whole}.{}{suffix}", fraction % 4 * fraction)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn printing_loses_nothing(amount in any_quantity(), factor: i64, shift in 0..64) {
        let product = amount * (factor >> shift);
        prop_assert_eq!(quantity(&product.to_string()), product);
    }

    #[test]
    fn arithmetic_is_exact(a in any_quantity(), b in any_quantity(), times in 0..20_usize) {
        prop_assert_eq!(a + b + b * -1, a);
        prop_assert_eq!(a * times as i64, std::iter::repeat_n(a, times).sum());
        prop_assert_eq!((a + b).cmp(&a), b.cmp(&Quantity::ZERO));
    }

    #[test]
    fn any_text_is_rejected_or_printed_faithfully(text in vec(select(FRAGMENTS), 0..6)) {
        if let Ok(amount) = text.concat().parse::<Quantity>() {
            prop_assert_eq!(quantity(&amount.to_string()), amount);
        }
    }
}
