//! Where each part of a value was written.

use std::collections::BTreeMap;
use std::sync::Arc;

use granit_parser::Marker;

/// A place in a text. Both numbers count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl From<&Marker> for Position {
    fn from(marker: &Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1 }
    }
}

/// The positions of a value's parts. A field is where its key is. The parts of an alias are where its anchor has them.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub at: Position,
    pub(super) parts: Parts,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Parts {
    #[default]
    None,
    Items(Arc<[Outline]>),
    Fields(Arc<BTreeMap<String, Outline>>),
}

impl Outline {
    /// The outline of the part at a path such as `spec.groups[0].labels[a.io/b]`, or else of its nearest ancestor.
    pub fn nearest(&self, path: &str) -> &Outline {
        self.step(path.strip_prefix('.').unwrap_or(path)).map_or(self, |(part, rest)| part.nearest(rest))
    }

    fn step<'p>(&self, path: &'p str) -> Option<(&Outline, &'p str)> {
        match &self.parts {
            Parts::None => None,
            Parts::Items(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }
            Parts::Fields(fields) => {
                if let Some((key, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
                    return Some((fields.get(key.trim_matches('"'))?, rest));
                }
                // A key may hold dots itself, so the longest one that fits is meant.
                let ends = std::iter::once(path.len()).chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end));
                ends.map(|end| path.split_at(end)).find_map(|(key, rest)| Some((fields.get(key)?, rest)))
            }
        }
    }

    /// Adds the fields that `<<` brings in.
    pub(super) fn merge_into(&self, target: &mut BTreeMap<String, Outline>) {
        match &self.parts {
            Parts::None => {}
            Parts::Items(sources) => sources.iter().rev().for_each(|source| source.merge_into(target)),
            Parts::Fields(fields) => target.extend(fields.iter().map(|(key, field)| (key.clone(), field.clone()))),
        }
    }
}
