//! Takes secrets out of objects and logs.
//!
//! A secret is known by its place, such as a variable's value; by its name, such as `password`; or by its shape. Each
//! one that is found is remembered, and also taken out of every other text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use rayward_api::yaml;
use regex::{Regex, RegexSet};
use serde_json::Value;

pub const MASK: &str = "<redacted>";
/// A shorter value would be found all over a log by chance.
const SHORTEST: usize = 6;
const SHORTEST_IF_NAMED: usize = 3;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const SENSITIVE: &str = "passw(?:or)?d|passphrase|pwd|secret|token|credential|authorization|signature|cookie|(?:api|access|private|account)[-_ ]?key";
/// The operator sets these, and a report is of little use without them.
const PUBLIC_VARIABLES: &str = "^(FQ_RAY_IP|RAY_(IP|PORT|ADDRESS|DASHBOARD_ADDRESS|JOB_SUBMISSION_ID|AUTH_MODE|CLUSTER_NAME\
    |CLUSTER_NAMESPACE|NODE_TYPE_NAME|USAGE_STATS_.*|external_storage_namespace)|KUBERAY_(GEN_RAY_START_CMD|CRD_VER)\
    |RAYWARD_(ADDRESS|SESSION|SUBMITTER))$";

static NAME: LazyLock<Regex> = LazyLock::new(|| compile(&format!("(?i){SENSITIVE}|(^|[-_.])(pass|key)$")));
static PUBLIC: LazyLock<Regex> = LazyLock::new(|| compile(PUBLIC_VARIABLES));
static COLOUR: LazyLock<Regex> = LazyLock::new(|| compile(r"\x1b\[[0-9;]*m"));
/// In each, the last group that matches is the secret.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let value = r#"(?:\\*"((?:[^"\\\n]|\\[^"\\])+)|'([^'\n]+)|([^\s"'\\,;&$<{\[|][^\s"'\\,;&]*))"#;
    let patterns = [
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))".to_owned(),
        r"(?i)\b(?:bearer|basic) +([\w.~+/=-]{8,})".to_owned(),
        r#"\w://([^\s/"'<]+)@"#.to_owned(),
        r#"(?i)[?&](?:sig|key|code|sas)=([^\s&"'\\<]+)"#.to_owned(),
        format!(r#"(?i)(?:{SENSITIVE})(?:[-_](?:key|id))?\\*["']?[ \t]*[=:][ \t]*{value}"#),
        format!(r"(?i)(?:^|\s)--?[\w-]*(?:{SENSITIVE})[ \t]+{value}"),
        // In prose "key" and "pass" are common words, so they count only at the end of a flag or a variable's name.
        format!(r"(?i)(?:^|\s)--(?:[\w-]*[-_])?(?:key|pass)(?:=|[ \t]+){value}"),
        format!(r#"[A-Z0-9]_(?:KEY|PASS)\\*["']?[ \t]*[=:][ \t]*{value}"#),
        r#"(?i)authorization\\*["']?[ \t]*[=:][ \t]*\\*["']?[a-z-]+ ([\w.~+/=-]{8,})"#.to_owned(),
        r"\b((?:AKIA|ASIA)[A-Z0-9]{16}|(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AIza)[\w-]{16,})".to_owned(),
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)".to_owned(),
        r#"env_vars\\*["']\s*:\s*\{([^{}]+)"#.to_owned(),
    ];
    // With Unicode's word boundaries, one emoji in a log would make the search many times slower.
    patterns.iter().map(|pattern| compile(&pattern.replace(r"\b", r"(?-u:\b)"))).collect()
});
/// Most logs have no secret, and then this is the only search.
static ANY_SHAPE: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(SHAPES.iter().map(Regex::as_str)).expect("the patterns are valid"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[derive(Clone, Default)]
pub struct Redactor {
    /// In each of the spellings that a script or a log may give them.
    secrets: BTreeSet<String>,
    /// Names of objects, which a variable may hold, and without which a report cannot be read.
    public: BTreeSet<String>,
}

impl Redactor {
    pub fn keep(&mut self, name: &str) {
        self.public.insert(name.to_owned());
    }

    pub fn learn_secret(&mut self, secret: &str) {
        self.remember(secret, SHORTEST_IF_NAMED);
    }

    /// Call this on every object before the first is redacted: one may quote the secret of another.
    pub fn learn(&mut self, object: &Value) {
        self.walk("", &mut object.clone());
    }

    pub fn object(&mut self, mut object: Value) -> Value {
        self.walk("", &mut object);
        object
    }

    pub fn text(&self, text: &str) -> String {
        let mut spans = self.spans(text);
        spans.sort_by_key(|span| span.start);
        let (mut redacted, mut done) = (String::new(), 0);
        for span in spans {
            if span.start > done || redacted.is_empty() {
                redacted.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        redacted + &text[done..]
    }

    /// As [`Redactor::text`], with a star for each byte, so that every other byte keeps its place.
    pub fn mask(&self, log: &mut [u8]) {
        let (mut spans, mut offset) = (Vec::new(), 0);
        for chunk in log.utf8_chunks() {
            spans.extend(self.spans(chunk.valid()).into_iter().map(|span| offset + span.start..offset + span.end));
            offset += chunk.valid().len() + chunk.invalid().len();
        }
        for span in spans {
            log[span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
        }
    }

    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let known = self.secrets.iter().flat_map(|secret| text.match_indices(secret.as_str()));
        let mut spans: Vec<_> = known.map(|(at, found)| at..at + found.len()).chain(shaped(text)).collect();
        // A logger may put colours between a name and its value.
        let (mut plain, mut places, mut done) = (String::new(), Vec::new(), 0);
        for colour in COLOUR.find_iter(text) {
            plain += &text[std::mem::replace(&mut done, colour.end())..colour.start()];
            places.push((plain.len(), done - plain.len()));
        }
        if done > 0 {
            let shift =
                |at: usize| places[..places.partition_point(|(place, _)| *place <= at)].last().map_or(0, |it| it.1);
            let found = shaped(&(plain + &text[done..])).filter(|it| !it.is_empty()).collect::<Vec<_>>();
            spans.extend(found.into_iter().map(|it| it.start + shift(it.start)..it.end + shift(it.end - 1)));
        }
        spans
    }

    fn remember(&mut self, secret: &str, shortest: usize) {
        for part in [secret].into_iter().chain(secret.lines().filter(|line| line.len() >= 16)).map(str::trim) {
            if part.len() >= shortest && !is_switch(part) && !self.public.contains(part) && !part.contains(MASK) {
                let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
                self.secrets.extend([part.to_owned(), escape(part), escape(&escape(part))]);
            }
        }
    }

    fn hide(&mut self, value: &mut Value, shortest: usize) {
        match value {
            Value::String(text) if text.is_empty() => {}
            Value::String(text) => self.remember(&std::mem::replace(text, MASK.into()), shortest),
            Value::Number(number) => {
                self.remember(&number.to_string(), SHORTEST);
                *value = MASK.into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item, shortest)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide(field, shortest)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Any variable may hold a secret, whatever it is called. A switch or a small number does not.
    fn variable(&mut self, name: &str, value: &mut Value) {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if NAME.is_match(name) {
            self.hide(value, SHORTEST_IF_NAMED);
        } else if PUBLIC.is_match(name) {
            self.walk("", value);
        } else if !(is_switch(&text) || text.len() < SHORTEST && text.parse::<f64>().is_ok()) {
            self.learn(value);
            self.hide(value, SHORTEST);
        }
    }

    fn walk(&mut self, key: &str, value: &mut Value) {
        // These name a Secret, or a key in one.
        let is_reference = key.ends_with("Name") || key == "key";
        match value {
            Value::Object(fields) if key == "env_vars" => {
                fields.iter_mut().for_each(|(name, it)| self.variable(name, it))
            }
            Value::Object(fields) => {
                fields.remove("managedFields");
                let name = fields.get("name").and_then(Value::as_str).unwrap_or(key).to_owned();
                let is_variable = key == "env" || key == "httpHeaders" || NAME.is_match(&name);
                for (field, value) in fields {
                    match field.as_str() {
                        "value" if is_variable => self.variable(&name, value),
                        // It repeats the object, with whatever secrets that once had.
                        LAST_APPLIED => {
                            self.learn(value);
                            *value = MASK.into();
                        }
                        _ => self.walk(field, value),
                    }
                }
            }
            Value::Array(items) => {
                let mut follows_flag = false;
                for item in items {
                    let is_flag = item.as_str().is_some_and(|it| it.starts_with('-') && !it.contains(['=', ' ']));
                    let is_sensitive_flag = is_flag && item.as_str().is_some_and(|it| NAME.is_match(it));
                    if follows_flag && !is_flag {
                        self.hide(item, SHORTEST_IF_NAMED)
                    } else {
                        self.walk(key, item)
                    }
                    follows_flag = is_sensitive_flag;
                }
            }
            Value::String(text) if text.starts_with('$') && !text.contains(' ') && key.contains('-') => {}
            Value::String(_) | Value::Number(_) if NAME.is_match(key) && !is_reference => {
                self.hide(value, SHORTEST_IF_NAMED)
            }
            Value::String(text) => *text = self.string(key, text),
            _ => {}
        }
    }

    /// A string may be a document of its own: a runtime environment, a Serve configuration, or a record that holds one.
    fn string(&mut self, key: &str, text: &str) -> String {
        let is_yaml = matches!(key, "runtimeEnvYAML" | "serveConfigV2") && !text.trim().is_empty();
        let may_be_yaml = is_yaml || (text.contains("applications:") || text.contains("env_vars:")) && key != "message";
        let json = serde_json::from_str(text).ok().filter(Value::is_object);
        let yaml = || yaml::to_json(text).ok().filter(Value::is_object);
        match json.map(|it| (it, true)).or_else(|| Some((may_be_yaml.then(yaml)??, false))) {
            Some((document, true)) => self.object(document).to_string(),
            Some((document, false)) => serde_saphyr::to_string(&self.object(document)).unwrap_or_else(|_| MASK.into()),
            None => {
                shaped(text).for_each(|span| self.remember(&text[span], SHORTEST + 2));
                if may_be_yaml { MASK.into() } else { self.text(text) }
            }
        }
    }
}

fn shaped(text: &str) -> impl Iterator<Item = Range<usize>> {
    let found = ANY_SHAPE.matches(text).into_iter().flat_map(move |shape| SHAPES[shape].captures_iter(text));
    found.filter_map(|groups| groups.iter().flatten().last().map(|secret| secret.range()))
}

fn is_switch(text: &str) -> bool {
    ["true", "false", "0", "1"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_secret_is_left_in_an_object_or_in_a_log_that_quotes_it() {
        let serve = "applications:\n- runtime_env: {env_vars: {X: hush06}}\n  args: {api_key: hush07}\n";
        let old = json!({"spec": {"env": [{"name": "OLD", "value": "hush08"}]}});
        let object = json!({
            "metadata": {"annotations": {
                LAST_APPLIED: old.to_string(), "state.rayward/record": json!({"config": serve}).to_string(),
                "my/token": "hush09",
            }},
            "spec": {
                "entrypoint": "python a.py --password 'hush01 x' --db=postgres://me:hush02@db/a",
                "runtimeEnvYAML": "env_vars:\n  INNOCENT: 'hush03\"}'\nworking_dir: https://s3/a.zip?X-Amz-Signature=hush04",
                "env": [{"name": "INNOCENT", "value": "hush05"}, {"name": "THREADS", "value": "8"}],
                "args": ["--hf-token", "hush10", "--verbose", r#"submit "{\"env_vars\":{\"A\":\"hush\"}}""#],
                "redisPassword": {"value": "hush11"},
                "rayStartParams": {"redis-password": "hush12", "num-cpus": "4"},
                "serveConfigV2": "not: [yaml hush13",
                "volumes": [{"secret": {"secretName": "my-certs"}}],
            },
            "status": {"message": "it printed hush05 and hush06"},
        });
        let mut redactor = Redactor::default();
        redactor.learn(&object);

        let redacted = redactor.object(object).to_string();
        let log = redactor.text("step 8: hush01 x hush03\\\"} hush05 hush06 hush07 hush08 hush09 hush10 hush11 hush12");

        assert!(!redacted.contains("hush"), "{redacted}");
        assert_eq!(log, format!("step 8:{}", format!(" {MASK}").repeat(10)));
        for kept in ["python a.py", "INNOCENT", r#""8""#, "--verbose", "my-certs", r#""num-cpus":"4""#, "s3/a.zip"] {
            assert!(redacted.contains(kept), "{kept} is missing from {redacted}");
        }
    }

    #[test]
    fn a_mask_moves_no_byte_whatever_the_encoding() {
        let mut redactor = Redactor::default();
        redactor.learn_secret("hüsh");
        let mut log = [b"\xff a ", "hüsh\n".as_bytes(), b"\xfe password=abc \xf0\x9f"].concat();
        redactor.mask(&mut log);
        assert_eq!(log, b"\xff a *****\n\xfe password=*** \xf0\x9f");
    }

    #[test]
    fn a_log_loses_what_looks_like_a_secret_and_nothing_else() {
        for (line, redacted) in [
            ("{'WANDB_API_KEY': 'abc def'}", "{'WANDB_API_KEY': '<redacted>'}"),
            ("AWS_SECRET_ACCESS_KEY=abc/def next", "AWS_SECRET_ACCESS_KEY=<redacted> next"),
            ("a.py --secret-key abc --wandb_key=def -v", "a.py --secret-key <redacted> --wandb_key=<redacted> -v"),
            ("OPENAI_KEY=abc DB_PASS='d e' python a.py", "OPENAI_KEY=<redacted> DB_PASS='<redacted>' python a.py"),
            ("-H 'Authorization: Token abcdefgh123'", "-H 'Authorization: <redacted> <redacted>'"),
            ("forward_pass: 12ms, sort_key=name --monkey a", "forward_pass: 12ms, sort_key=name --monkey a"),
            ("sent Bearer abcdefgh123", "sent Bearer <redacted>"),
            ("using hf_abcdefghijklmnopqrstu", "using <redacted>"),
            ("a\n-----BEGIN PRIVATE KEY-----\nMIIE\n-----END PRIVATE KEY-----\nb", "a\n<redacted>\nb"),
            ("tokens: 512, tokenizer=gpt2, http://head:8265/a@b", "tokens: 512, tokenizer=gpt2, http://head:8265/a@b"),
        ] {
            assert_eq!(Redactor::default().text(line), redacted);
        }
    }
}
