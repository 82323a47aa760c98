use std::fs;

use super::*;

const TWO: &str = "# é\napiVersion: v1\nkind: A\nmetadata: &m\n  name: é\n--- # next\n---\napiVersion: v1\nkind: B\n";

fn kinds(inputs: Vec<Result<Document, ReadError>>) -> Vec<String> {
    let describe = |it: Document| format!("{}@{}", json::text(&it.value, "/kind"), it.position("kind").line);
    inputs.into_iter().map(|input| input.map_or_else(|error| error.to_string(), describe)).collect()
}

#[test]
fn encodings_and_line_ends_change_neither_values_nor_lines() {
    let windows = format!("\u{feff}{}", TWO.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for bytes in [TWO.into(), windows.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        assert_eq!(read(&bytes)[0].as_ref().unwrap().value["metadata"]["name"], "é");
        assert_eq!(kinds(read(&bytes)), ["A@3", "B@9"]);
    }
}

#[test]
fn lists_and_json_streams_are_taken_apart() {
    for (text, expected) in [
        (
            "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A}\n- {apiVersion: v1, kind: B}",
            ["A@4", "B@5"],
        ),
        ("apiVersion: v1\nkind: AList\nitems:\n- {}\n- {}", ["A@4", "A@5"]),
        ("{\"apiVersion\": \"v1\",\n\t\"kind\": \"A\"}\n{\"apiVersion\": \"v1\", \"kind\": \"B\"}", ["A@2", "B@3"]),
        ("{apiVersion: v1, kind: A}\n---\n{apiVersion: v1, kind: B}", ["A@1", "B@3"]),
    ] {
        assert_eq!(kinds(read(text)), expected, "{text}");
    }
}

#[test]
fn what_only_looks_like_a_refused_form_is_read() {
    let text =
        "apiVersion: v1\nkind: A\na: [\n\t'b?', \"\\\\/\"]\nc: why?\nd: 'e\n\tf'\ng: |\n  h\n  \ti\n...\n# end\n";
    let value = read(text).remove(0).unwrap().value;
    assert_eq!(json!([value["a"], value["d"], value["g"]]), json!([["b?", "\\/"], "e f", "h\n\ti\n"]));
}

#[test]
fn a_merged_field_is_placed_where_it_is_written() {
    let document = read("apiVersion: v1\nkind: A\na: &a\n  x: 1\n  z: 1\nb:\n  <<: *a\n  z: 2\n").remove(0).unwrap();
    assert_eq!(document.value["b"], json!({"x": 1, "z": 2}));
    assert_eq!(["b.x", "b.z", "b.absent"].map(|field| document.position(field).line), [4, 8, 6]);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_place() {
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let copies = format!("a: &a {}\nb: [{}]\n---\n", "x".repeat(100_000), "*a,".repeat(100)).repeat(10);
    for (text, expected) in [
        ("apiVersion: v1\nkind: A\n---\na: b: c".to_owned(), "f.yaml:4:"),
        ("kind: A".into(), "f.yaml:1:1: the object has no apiVersion"),
        ("kind: A\r---\rkind: B\r".into(), "f.yaml:2:1: kubectl would drop this document"),
        ("kind: A\n...\nkind: B".into(), "kubectl would drop this document"),
        ("a: [http://a/?b]".into(), "f.yaml:1:5: between brackets"),
        ("a: b\n\t\nc: d".into(), "f.yaml:2:1: the line starts with a tab"),
        ("a: \"\\/\"".into(), "not an escape"),
        ("kind:\u{a0}A".into(), "a no-break space"),
        ("```yaml\nkind: A".into(), "a Markdown fence"),
        ("// mine\n{}".into(), "neither JSON nor YAML"),
        ("a: {{ .Values.a }}".into(), "a template's"),
        ("- kind: A".into(), "several go in a `kind: List`"),
        ("a\0:\0".into(), "UTF-16 needs a byte-order mark"),
        ("#".repeat((8 << 20) + 1), "larger than 8 MiB"),
        ("[".repeat(100_000), "nested more than 100 levels"),
        (format!("{}1{}", "{\"a\":".repeat(110), "}".repeat(110)), "nested more than 100 levels"),
        ("{\"a\":".repeat(100_000), "nested more than 100 levels"),
        (format!("a0: &a0 x\n{bomb}"), "aliases expand"),
        (copies, "the file's aliases expand"),
        ("{}\n".repeat(1_000_000), "more than 10000 documents"),
        ("---\n{}\n".repeat(1_000_000), "f.yaml:20002:1: the file has more than 10000 documents"),
        ("---\n\n".repeat(1_000_000), "more than 10000 documents"),
        (format!("kind: List\napiVersion: v1\nitems: [{}]\n---\n", "{},".repeat(6000)).repeat(2), "or items"),
    ] {
        let last = kinds(read(&text)).pop().unwrap();
        assert!(last.contains(expected), "{last} lacks {expected}");
    }
}

#[test]
#[ignore = "slow"]
fn findings_beyond_the_limit_are_counted_and_warnings_hide_no_error() {
    let warned = super::job().to_string().replacen('{', r#"{"kind": "RayJob","#, 1).repeat(1001);
    let report = crate::lint::lint(read(warned + &"{}".repeat(8999)), &Default::default());
    assert_eq!((report.warnings, report.errors, report.findings.len()), (1001, 8999, 2000));
    assert_eq!(report.findings[1000].message, "the object has no kind");
}

#[test]
fn a_folder_stands_for_its_manifests_in_order() {
    let folder = std::env::temp_dir().join(format!("rayward-input-{}", std::process::id()));
    fs::create_dir_all(folder.join("below")).unwrap();
    for (name, kind) in [("c.yml", "C"), ("a.json", "A"), ("notes.txt", "X"), ("below/b.yaml", "B")] {
        fs::write(folder.join(name), json!({"apiVersion": "v1", "kind": kind}).to_string()).unwrap();
    }
    let found = [false, true].map(|recursive| kinds(crate::input::read(std::slice::from_ref(&folder), recursive)));
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(found, [vec!["A@1", "C@1"], vec!["A@1", "B@1", "C@1"]]);
}
