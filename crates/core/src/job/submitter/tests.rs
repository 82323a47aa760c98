//! What `expand.py` makes of a job, and what Ray's shell then does with it.

use std::process::Command;

use serde_json::{Value, json};

use super::script::{EXPANDER, HELPER};

const SECRET: &str = "it's $(echo) a \"pa$word\"";

fn expanded(request: Value, listed: &str) -> Value {
    let variables = [("BUCKET", "models"), ("SECRET", SECRET), ("FLAGS", "-a  -b"), ("UNSEEN", "u"), ("TMPDIR", "/t")];
    let mut python = Command::new("python3");
    python.args(["-c", EXPANDER]).envs(variables).env("RAYWARD_VARIABLES", listed);
    let output = python.env("RAYWARD_REQUEST", request.to_string()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn entrypoint(written: &str) -> String {
    expanded(json!({"entrypoint": written}), "BUCKET SECRET FLAGS")["entrypoint"].as_str().unwrap().to_owned()
}

#[test]
fn an_entrypoint_with_nothing_for_the_submitter_stays_as_written() {
    for written in [
        "cd /app && python 'a b.py' \"$HOME\" pa$word | tee `date`;\necho $(id) $$ \\$HOME é",
        "python -c \"\nimport ray\nprint(f'it: {ray.nodes()}; \\\"a\\\"')\n\"\n",
        r#"echo no quote 'single quote' "double quote" '$BUCKET' $UNSEEN # $BUCKET"#,
        r#"bash -c "for i in 1 2; do echo \$i; done""#,
        r"find . -exec cut -d '|' {} \;",
        r"pip install numpy\>=2",
    ] {
        assert_eq!(entrypoint(written), written);
    }
}

#[test]
fn the_driver_gets_the_words_that_were_meant() {
    for (written, words) in [
        (
            r#"p $BUCKET ${BUCKET}/a "$BUCKET b" $(BUCKET) $RAYS$BUCKET"#,
            "[models][models/a][models b][models][headmodels]",
        ),
        (r#"p $FLAGS "$FLAGS""#, "[-a][-b][-a  -b]"),
        (r#"true && p "$SECRET""#, &format!("[{SECRET}]")),
        ("p ${BUCKET%s} ${NONE:-$BUCKET}", "[model][models]"),
        (r#"p \$RAYS "\${RAYS}" \${NONE:-a} "\$(echo b)" \$\(echo c\)"#, "[head][head][a][b][c]"),
        (r#"p pa\$word "\${NONE}" "\$5" \$BUCKET \\\$RAYS '$RAYS'"#, "[pa$word][${NONE}][$5][$BUCKET][$RAYS][$RAYS]"),
        (r"p a \&\& p b '&&' p c\; p d 2\>\&1 \| cat", "[a][b][c][d]"),
    ] {
        let script = format!("RAYS=head; p() {{ printf '[%s]' \"$@\"; }}; {}", entrypoint(written));
        let output = Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), words, "{written}");
    }
}

#[test]
fn bash_syntax_and_here_documents_keep_their_meaning() {
    for (written, output, code) in [
        ("sh -c 'exit 7' &>/dev/null", "", 7),
        ("echo {1..3} ${BUCKET:0:3} ${BUCKET//s/}", "1 2 3 mod model\n", 0),
        (r#"test -n "$RANDOM" && source /dev/null"#, "", 0),
        ("cat <<'EOF' && echo $BUCKET\n\"$FLAGS\"\nEOF", "\"$FLAGS\"\nmodels\n", 0),
        ("cat <<EOF\nit's $FLAGS, 'x'\nEOF\necho '$FLAGS'", "it's -a  -b, 'x'\n$FLAGS\n", 0),
    ] {
        let run = Command::new("/bin/sh").args(["-c", &entrypoint(written)]).output().unwrap();
        assert_eq!((&*String::from_utf8_lossy(&run.stdout), run.status.code()), (output, Some(code)), "{written}");
    }
}

#[test]
fn elsewhere_only_the_submitters_own_variables_are_filled_in() {
    for (listed, written, meant) in [
        ("", "${TOOLS_HOME}/bin pa$word $BUCKET `id` $(id) $$ é", "${TOOLS_HOME}/bin pa$word $BUCKET `id` $(id) $$ é"),
        ("BUCKET NONE", "$BUCKET ${BUCKET%s} $(BUCKET) $UNSEEN $NONE", "models model models $UNSEEN $NONE"),
        ("SECRET", "${SECRET}", SECRET),
        ("*", "$UNSEEN $TMPDIR", "u $TMPDIR"),
        ("* TMPDIR", "$TMPDIR", "/t"),
    ] {
        let job = |text: &str, folder: &str| {
            let environment = json!({"env_vars": {"A": text}, "pip": [text], "working_dir": folder});
            json!({"entrypoint": "true", "submission_id": "$BUCKET", "runtime_env": environment, "metadata": {"a": text}})
        };
        assert_eq!(expanded(job(written, "$TMPDIR/code"), listed), job(meant, "/t/code"));
    }
}

#[test]
fn the_kubelet_finds_nothing_to_expand_in_the_programs() {
    assert!([HELPER, EXPANDER].iter().all(|program| !program.contains("$$") && !program.contains("$(")));
}
