//! YAML, in a file or in a field such as `runtimeEnvYAML`, read to the values that Kubernetes' Go library gives.
//!
//! That library follows YAML 1.1 with habits of its own, and existing manifests depend on them. So this module takes
//! only the syntax from a parser, and decides for itself what each scalar and merge means.

mod outline;
mod scalar;

use std::collections::{BTreeMap, HashMap};

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

use self::outline::Parts;
pub use self::outline::{Outline, Position};
use self::scalar::Scalar;

/// More than etcd stores for a whole resource.
const MAX_TEXT_BYTES: usize = 2 << 20;
/// Leaves room below the 128 levels that serde_json reads, for a request that wraps the value.
pub const MAX_DEPTH: usize = 100;
/// The memory that anchors and aliases may add.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// Why a text could not be read. It never quotes a value, which could be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} (line {}, column {})", at.line, at.column)]
pub struct YamlError {
    pub problem: String,
    pub at: Position,
    pub kind: YamlFault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum YamlFault {
    Syntax,
    Tab,
    TooDeep,
    TooLarge,
}

impl YamlError {
    fn at(marker: &Marker, problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), at: marker.into(), kind: YamlFault::Syntax }
    }

    fn of_parser(marker: &Marker, words: impl Into<String>) -> Self {
        let error = Self::at(marker, words);
        let signs = [("recursion limit", YamlFault::TooDeep), ("tab", YamlFault::Tab)];
        let sign = signs.into_iter().find(|(sign, _)| error.problem.contains(sign));
        Self { kind: sign.map_or(YamlFault::Syntax, |(_, kind)| kind), ..error }
    }
}

pub fn too_deep() -> String {
    format!("nested more than {MAX_DEPTH} levels deep")
}

/// Reads the first document of `text`. A text without one is null.
pub fn to_json(text: &str) -> Result<Value, YamlError> {
    if text.len() > MAX_TEXT_BYTES {
        let problem = format!("longer than {MAX_TEXT_BYTES} bytes");
        return Err(YamlError { problem, at: Position { line: 1, column: 1 }, kind: YamlFault::TooLarge });
    }
    Ok(read(text, false)?.value)
}

/// One document for each object, for `kubectl apply -f`.
pub fn to_stream(objects: &[Value]) -> String {
    let document = |object| serde_saphyr::to_string(object).expect("every JSON value can be written as YAML");
    objects.iter().map(|object| format!("---\n{}", document(object))).collect()
}

/// A value, and how it was written.
#[derive(Clone, Debug, Default)]
pub struct Outlined {
    pub value: Value,
    pub outline: Outline,
    /// Keys whose values were lost, to the same key further down or to a `<<` there.
    pub lost_keys: Vec<(String, Position)>,
    /// The memory that anchors and aliases added.
    pub copied_bytes: usize,
}

/// As [`to_json`], with positions. The caller limits the length of the text.
pub fn to_outlined_json(text: &str) -> Result<Outlined, YamlError> {
    read(text, true)
}

fn read(text: &str, outlines: bool) -> Result<Outlined, YamlError> {
    let mut options = granit_parser::Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = true;
    let parser = Parser::new_from_str_with_options(text.strip_prefix('\u{feff}').unwrap_or(text), options);
    let mut reader = Reader { parser, anchors: HashMap::new(), copied_bytes: 0, outlines, lost_keys: Vec::new() };
    loop {
        match reader.next()? {
            (Event::StreamStart | Event::DocumentStart(..), _) => {}
            (Event::StreamEnd, _) => return Ok(Outlined::default()),
            (event, at) => {
                let (value, outline) = reader.node(event, &at, 0)?.into_json(&at)?;
                return Ok(Outlined { value, outline, lost_keys: reader.lost_keys, copied_bytes: reader.copied_bytes });
            }
        }
    }
}

#[derive(Clone)]
enum Content {
    /// Not yet JSON, because a key and a value are written differently.
    Scalar(Scalar),
    Collection(Value, Parts),
}

#[derive(Clone)]
struct Node {
    content: Content,
    bytes: usize,
    height: usize,
}

impl Node {
    fn into_json(self, at: &Marker) -> Result<(Value, Outline), YamlError> {
        let (value, parts) = match self.content {
            Content::Scalar(scalar) => (scalar.into_json().map_err(|problem| YamlError::at(at, problem))?, Parts::None),
            Content::Collection(value, parts) => (value, parts),
        };
        Ok((value, Outline { at: at.into(), parts }))
    }

    fn into_key(self, at: &Marker) -> Result<String, YamlError> {
        let key = match self.content {
            Content::Scalar(scalar) => scalar.into_key(),
            Content::Collection(..) => None,
        };
        key.ok_or_else(|| YamlError::at(at, "a key must be a string, a number or a boolean"))
    }
}

/// The size of a collection, as its children are read.
#[derive(Default)]
struct Extent {
    bytes: usize,
    height: usize,
}

impl Extent {
    fn count(&mut self, child: Node) -> Node {
        self.bytes += child.bytes;
        self.height = self.height.max(child.height);
        child
    }

    fn of(self, value: Value, parts: Parts) -> Node {
        // A map takes a whole B-tree node even for one entry.
        let own_bytes = if value.is_object() { 640 } else { 128 };
        Node { content: Content::Collection(value, parts), bytes: self.bytes + own_bytes, height: self.height + 1 }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    /// Whether to keep positions, which the operator has no use for.
    outlines: bool,
    lost_keys: Vec<(String, Position)>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Marker), YamlError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start)),
            Some(Err(error)) => Err(YamlError::of_parser(error.marker(), error.info())),
            None => Ok((Event::StreamEnd, Marker::default())),
        }
    }

    fn node(&mut self, event: Event<'a>, at: &Marker, depth: usize) -> Result<Node, YamlError> {
        let too_deep = || YamlError { problem: too_deep(), at: at.into(), kind: YamlFault::TooDeep };
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let scalar = Scalar::resolve(&text, style, tag.as_deref()).map_err(|why| YamlError::at(at, why))?;
                (Node { content: Content::Scalar(scalar), bytes: size_of::<Value>() + text.len(), height: 0 }, anchor)
            }
            Event::SequenceStart(_, anchor, _) => (self.sequence(depth + 1)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(depth + 1)?, anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or_else(|| YamlError::at(at, "an anchor contains itself"))?;
                (copy(node, &mut self.copied_bytes, at)?, 0)
            }
            _ => return Err(YamlError::at(at, "expected a value")),
        };
        if depth + node.height > MAX_DEPTH {
            return Err(too_deep());
        }
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, &mut self.copied_bytes, at)?);
        }
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, YamlError> {
        let (mut items, mut outlines, mut extent) = (Vec::new(), Vec::new(), Extent::default());
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(extent.of(Value::Array(items), Parts::Items(outlines.into()))),
                (event, at) => {
                    let (item, outline) = extent.count(self.node(event, &at, depth)?).into_json(&at)?;
                    items.push(item);
                    outlines.extend(self.outlines.then_some(outline));
                }
            }
        }
    }

    /// Entries apply in order, so a merge replaces the keys above it, and so does a repeated key.
    fn mapping(&mut self, depth: usize) -> Result<Node, YamlError> {
        let (mut entries, mut extent) = (Map::new(), Extent::default());
        let (mut outlines, mut written) = (BTreeMap::new(), Vec::new());
        loop {
            let (event, key_at) = self.next()?;
            let is_merge = match &event {
                Event::MappingEnd => break,
                Event::Scalar(text, ScalarStyle::Plain, _, None) => text == "<<",
                _ => false,
            };
            let key = extent.count(self.node(event, &key_at, depth)?).into_key(&key_at)?;
            let (event, at) = self.next()?;
            let (value, outline) = extent.count(self.node(event, &at, depth)?).into_json(&at)?;
            if self.outlines && is_merge {
                outline.merge_into(&mut outlines);
            } else if self.outlines {
                outlines.insert(key.clone(), Outline { at: (&key_at).into(), ..outline });
                written.push((key.clone(), Position::from(&key_at)));
            }
            if is_merge {
                merge(&mut entries, value).ok_or_else(|| YamlError::at(&at, "<< needs a map or a list of maps"))?;
            } else {
                entries.insert(key, value);
            }
        }
        self.lost_keys.extend(written.into_iter().filter(|(key, at)| outlines[key].at != *at));
        Ok(extent.of(Value::Object(entries), Parts::Fields(outlines.into())))
    }
}

fn copy(node: &Node, copied_bytes: &mut usize, at: &Marker) -> Result<Node, YamlError> {
    *copied_bytes += node.bytes;
    if *copied_bytes > MAX_COPIED_BYTES {
        let problem = format!("aliases expand to more than {MAX_COPIED_BYTES} bytes");
        return Err(YamlError { problem, at: at.into(), kind: YamlFault::TooLarge });
    }
    Ok(node.clone())
}

/// Of several merged maps, the first wins.
fn merge(entries: &mut Map<String, Value>, sources: Value) -> Option<()> {
    let sources = match sources {
        Value::Array(sources) => sources,
        source => vec![source],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return None };
        entries.extend(source);
    }
    Some(())
}
