//! Grouping a request's blocks into the items of a history, and giving each a name that later requests repeat.

use std::sync::Arc;

use foldhash::HashMap;
use governor_core::ItemId;
use governor_core::input::Role;
use governor_core::text::Digest;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_128};

use crate::api::Section;
use crate::block::{Block, Call, Content, Element, ToolDefinition};
use crate::hosted::{CITES_DOCUMENT, IS_DOCUMENT};
use crate::json::Span;

/// What an item is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemKind {
    /// A tool's definition.
    Tool,
    /// A part of the system prompt, or text that the host has put into the conversation.
    System,
    /// What the user wrote or attached.
    Prompt,
    /// What the host left of the history that it compacted.
    Summary,
    /// All that the model wrote at once.
    Reply,
    /// A tool's result.
    Result,
}

/// An element of a request, and where it is in the body.
#[derive(Debug, Clone)]
pub(crate) struct Placed {
    pub section: Section,
    pub span: Span,
    pub element: Arc<Element>,
}

/// A block of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub element: usize,
    pub block: usize,
}

/// One item of a request's history.
#[derive(Debug, Clone)]
pub struct Item {
    /// Its name. The same item has the same name in every request of its session.
    pub id: ItemId,
    /// What it is.
    pub kind: ItemKind,
    /// The hash of its first block. For a result, that is the hash of its text.
    pub digest: Digest,
    pub(crate) places: Vec<Place>,
    /// For a reply, its calls with their names. For a result, the one that it answers, if the request has it.
    pub(crate) calls: Vec<(ItemId, Place)>,
    /// The earlier items that it leaves or stays with.
    pub(crate) paired_with: Vec<ItemId>,
}

impl Item {
    pub(crate) fn first(&self) -> Place {
        self.places[0]
    }

    /// Whether it is a prompt, a summary, a reply or a result.
    pub fn is_conversation(&self) -> bool {
        !matches!(self.kind, ItemKind::Tool | ItemKind::System)
    }

    /// Whether it is a reply that calls tools.
    pub fn makes_calls(&self) -> bool {
        self.kind == ItemKind::Reply && !self.calls.is_empty()
    }
}

pub(crate) fn block_at(elements: &[Placed], place: Place) -> &Block {
    &elements[place.element].element.blocks[place.block]
}

/// The items of these elements. `stored_history` keeps their names apart from those of earlier requests.
pub(crate) fn assemble(elements: &[Placed], stored_history: Option<&str>) -> Vec<Item> {
    let mut namer = Namer {
        elements,
        uses: HashMap::with_capacity_and_hasher(2 * elements.len(), Default::default()),
        previous: stored_history.map_or(0, |name| xxh3_64(name.as_bytes())),
        open_calls: Vec::new(),
        has_begun: false,
    };
    let mut items: Vec<_> =
        group(elements).into_iter().map(|(kind, places)| namer.item(kind, places)).collect();
    if elements.iter().any(|placed| placed.element.must_stay || !placed.element.references.is_empty()) {
        pair(elements, &mut items);
    }
    items
}

/// Pairs each item with the earlier one that it refers to. An element of an unknown kind may also belong to the reply
/// that it follows.
fn pair(elements: &[Placed], items: &mut [Item]) {
    let mut first_mention = HashMap::<String, ItemId>::default();
    let mut documents = Vec::new();
    let mut reply_before = None;
    for item in items {
        for reference in
            elements_of(elements, item).flat_map(|element| &element.references).collect::<Vec<_>>()
        {
            // A citation counts all the documents before it.
            match reference.as_str() {
                IS_DOCUMENT => documents.push(item.id.clone()),
                CITES_DOCUMENT => {
                    let unpaired =
                        documents.iter().filter(|id| **id != item.id && !item.paired_with.contains(id));
                    item.paired_with.extend(unpaired.cloned().collect::<Vec<_>>());
                }
                _ => {}
            }
            if [IS_DOCUMENT, CITES_DOCUMENT].contains(&reference.as_str()) {
                continue;
            }
            let first = first_mention.entry(reference.clone()).or_insert_with(|| item.id.clone());
            if *first != item.id && !item.paired_with.contains(first) {
                item.paired_with.push(first.clone());
            }
        }
        if item.kind == ItemKind::System && elements[item.first().element].element.must_stay {
            item.paired_with.extend(reply_before.take());
        }
        if item.kind == ItemKind::Reply {
            first_mention.extend(item.calls.iter().map(|(call, _)| (call.to_string(), item.id.clone())));
        }
        reply_before = (item.kind == ItemKind::Reply).then(|| item.id.clone());
    }
}

/// The elements that an item has blocks in.
pub(crate) fn elements_of<'a>(elements: &'a [Placed], item: &Item) -> impl Iterator<Item = &'a Element> {
    let runs = item.places.chunk_by(|one, next| one.element == next.element);
    runs.map(|places| &*elements[places[0].element].element)
}

fn group(elements: &[Placed]) -> Vec<(ItemKind, Vec<Place>)> {
    let mut groups: Vec<(ItemKind, Vec<Place>)> = Vec::new();
    let mut follows_reasoning = false;
    for (index, Placed { element, .. }) in elements.iter().enumerate() {
        for (block, Block { content, is_summary, .. }) in element.blocks.iter().enumerate() {
            let kind = match (content, element.role) {
                (Content::Tool(_), _) => ItemKind::Tool,
                (Content::Result(_), _) => ItemKind::Result,
                (_, Role::Assistant) => ItemKind::Reply,
                (Content::Text { role: Role::System, .. }, _) => ItemKind::System,
                _ if *is_summary || element.is_summary => ItemKind::Summary,
                (_, Role::User) => ItemKind::Prompt,
                // The provider pairs reasoning with whatever follows it, so that is a part of the reply.
                _ if element.must_stay && follows_reasoning => ItemKind::Reply,
                _ if element.must_stay => ItemKind::System,
                // It is a setting or the like, which always stays and has no text.
                _ => continue,
            };
            follows_reasoning = matches!(content, Content::Reasoning(_));
            let place = Place { element: index, block };
            match groups.last_mut() {
                Some((ItemKind::Reply, places)) if kind == ItemKind::Reply => places.push(place),
                Some((ItemKind::Prompt, places))
                    if kind == ItemKind::Prompt && places[0].element == index =>
                {
                    places.push(place);
                }
                _ => groups.push((kind, vec![place])),
            }
        }
    }
    groups
}

struct Namer<'a> {
    elements: &'a [Placed],
    /// How often each name has been given, by its hash.
    uses: HashMap<u128, u32>,
    /// The hash of the latest prompt or reply. It tells equal messages in different places apart.
    previous: u64,
    open_calls: Vec<(ItemId, Place, &'a Call)>,
    has_begun: bool,
}

impl Namer<'_> {
    fn item(&mut self, kind: ItemKind, places: Vec<Place>) -> Item {
        let Block { content, digest, .. } = block_at(self.elements, places[0]);
        let mut calls = Vec::new();
        let id = match (kind, content) {
            (_, Content::Tool(tool)) => self.unique(ItemId::of_tool(&tool.name).to_string()),
            (_, Content::Result(output)) => {
                let answers = |by_id: bool| {
                    self.open_calls.iter().position(|(.., call)| {
                        if by_id {
                            call.id.is_some() && call.id == output.id
                        } else {
                            output.tool.as_ref() == Some(&call.tool)
                        }
                    })
                };
                let call =
                    answers(true).or_else(|| answers(false)).map(|index| self.open_calls.remove(index));
                calls.extend(call.map(|(id, place, _)| (id, place)));
                let unpaired = || output.id.clone().unwrap_or_else(|| format!("result:{}", digest.short()));
                calls.first().map_or_else(|| self.unique(unpaired()), |(id, _)| id.clone())
            }
            (ItemKind::System, _) if !self.has_begun => {
                self.unique(ItemId::of_system_prompt(digest).to_string())
            }
            (ItemKind::System, _) => self.in_place("note", xxh3_64(&digest.0)),
            _ => {
                let own = self.identity(&places);
                let id = self.in_place(if kind == ItemKind::Reply { "reply" } else { "prompt" }, own);
                self.previous = own;
                self.has_begun = true;
                calls = self.name_calls(&id, &places);
                id
            }
        };
        Item { id, kind, digest: *digest, places, calls, paired_with: Vec::new() }
    }

    /// A hash that is the same for a reply as the provider sent it and as a host sends it back.
    fn identity(&self, places: &[Place]) -> u64 {
        let blocks = || places.iter().map(|&place| block_at(self.elements, place));
        let mut hash = Xxh3Default::new();
        let texts: Vec<_> = blocks().filter(|block| matches!(block.content, Content::Text { .. })).collect();
        match &texts[..] {
            [only] if only.content.text().trim().len() == only.content.text().len() => {
                hash.update(&only.digest.0)
            }
            [] => {}
            _ => hash.update(&Digest::of(text_of(self.elements, places)).0),
        }
        for Block { content, digest, .. } in blocks() {
            match content {
                Content::Call(Call { id: Some(id), has_stable_id: true, .. }) if !self.is_taken(id) => {
                    hash.update(id.as_bytes())
                }
                Content::Call(_) => hash.update(&digest.0),
                Content::Opaque(_) if self.elements[places[0].element].element.role == Role::User => {
                    hash.update(&digest.0);
                }
                _ => {}
            }
        }
        hash.digest()
    }

    fn name_calls(&mut self, reply: &ItemId, places: &[Place]) -> Vec<(ItemId, Place)> {
        let mut named = Vec::new();
        for &place in places {
            if let Content::Call(call) = &block_at(self.elements, place).content {
                // Some servers give every call the same id. A count would shift when the host drops old calls.
                let id = self.unique(match &call.id {
                    Some(id) if self.is_taken(id) => format!("{id}#{reply}"),
                    Some(id) => id.clone(),
                    None => format!("{reply}:call"),
                });
                // Calls that an earlier reply left open will not be answered any more.
                self.open_calls.retain(|_| !named.is_empty());
                self.open_calls.push((id.clone(), place, call));
                named.push((id, place));
            }
        }
        named
    }

    fn in_place(&mut self, kind: &str, own: u64) -> ItemId {
        self.unique(format!("{kind}:{:012x}", (own ^ self.previous.rotate_left(1)) >> 16))
    }

    fn is_taken(&self, name: &str) -> bool {
        self.uses.contains_key(&xxh3_128(name.as_bytes()))
    }

    fn unique(&mut self, name: String) -> ItemId {
        match *self.uses.entry(xxh3_128(name.as_bytes())).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name.into(),
            uses => self.unique(format!("{name}#{uses}")),
        }
    }
}

/// The text of a prompt or a reply. A reply's blocks may end in mid-sentence, so they get no separator.
pub(crate) fn text_of(elements: &[Placed], places: &[Place]) -> String {
    let texts = places.iter().filter_map(|&place| match &block_at(elements, place).content {
        Content::Text { text, .. } | Content::Tool(ToolDefinition { json: text, .. }) => Some(text.as_str()),
        _ => None,
    });
    match elements[places[0].element].element.role {
        Role::Assistant => texts.collect::<String>().trim().to_owned(),
        _ => texts.collect::<Vec<_>>().join("\n"),
    }
}
