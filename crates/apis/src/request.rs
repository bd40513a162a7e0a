//! Reading a request's body.

use std::collections::HashMap;
use std::sync::Arc;

use governor_core::input::Role;
use xxhash_rust::xxh3::xxh3_128;

use crate::api::Section;
use crate::api::{Api, Layout};
use crate::block::{Content, Element, ToolDefinition};
use crate::cache_marks;
use crate::conventions::{self, Conventions};
use crate::items::{self, Item, ItemKind, Place, Placed};
use crate::json::{Json, Unreadable, span_of};
use crate::repair;
use crate::repeated::{Conversation, Conversations};

/// A reader keeps between one and two times this much of the latest elements.
const REMEMBERED_BYTES: usize = 8 << 20;

/// Fields that name the session or the user, and differ between two runs of the same agent.
const IDENTIFYING_FIELDS: [&str; 8] = [
    "metadata",
    "client_metadata",
    "prompt_cache_key",
    "user",
    "safety_identifier",
    "session_id",
    "user_prompt_id",
    "project",
];

/// A request that has been understood. It does not hold the body, only places in it.
#[derive(Clone)]
pub struct Request {
    /// Its API.
    pub api: &'static dyn Api,
    /// The model that it goes to.
    pub model: String,
    /// The provider's name for earlier messages that it keeps, and that the request leaves out.
    pub stored_history: Option<String>,
    /// The most tokens that the reply may have.
    pub max_output: Option<u64>,
    pub(crate) is_fixed: bool,
    hosts: Arc<[Conventions]>,
    /// The tools, the system prompt and the messages, in the order in which the model reads them.
    pub(crate) elements: Vec<Placed>,
    /// The other fields, each as its name and its JSON.
    pub(crate) settings: Vec<(String, String)>,
    /// The history.
    pub items: Vec<Item>,
}

/// Reads requests. Each repeats nearly all of the one before, so it remembers the elements that it has read.
#[derive(Default)]
pub struct Reader {
    hosts: Arc<[Conventions]>,
    conversations: Conversations,
    recent: HashMap<Key, Arc<Element>>,
    older: HashMap<Key, Arc<Element>>,
    recent_bytes: usize,
}

type Key = (&'static str, Section, u128);

impl Reader {
    /// A reader that knows the wording of these hosts.
    pub fn new(hosts: Arc<[Conventions]>) -> Self {
        Self { hosts, ..Self::default() }
    }

    /// Reads the `body` that was sent to `path`.
    pub fn read(&mut self, api: &'static dyn Api, path: &str, body: &str) -> Result<Request, Unreadable> {
        let mut request = self.read_elements(api, path, body)?;
        request.items = items::assemble(&request.elements, request.stored_history.as_deref());
        Ok(request)
    }

    /// The [pieces](Request::pieces) of a `body` whose history is of no interest.
    pub fn pieces<'a>(&mut self, api: &'static dyn Api, path: &str, body: &'a str) -> Vec<&'a str> {
        self.read_elements(api, path, body).map_or_else(|_| vec![body], |request| request.pieces(body))
    }

    fn read_elements(
        &mut self,
        api: &'static dyn Api,
        path: &str,
        body: &str,
    ) -> Result<Request, Unreadable> {
        let mut repeated = self.conversations.take_repeated(api.facts().name, body);
        let request = match self.read_around(&repeated.messages, api, path, body) {
            Err(_) if !repeated.messages.is_empty() => {
                repeated = Conversation::empty(api.facts().name);
                self.read_around(&[], api, path, body)?
            }
            request => request?,
        };
        self.conversations.remember(repeated, &request.elements, body);
        Ok(request)
    }

    /// Reads `body` with the `repeated` messages cut out. The first stays in, to prove that they are its messages.
    fn read_around(
        &mut self,
        repeated: &[Placed],
        api: &'static dyn Api,
        path: &str,
        body: &str,
    ) -> Result<Request, Unreadable> {
        let (gap, skipped) = match repeated {
            [first, .., last] => (first.span.end..last.span.end, &repeated[1..]),
            _ => (0..0, &[][..]),
        };
        let rest = [&body[..gap.start], &body[gap.end..]].concat();
        let Layout { model, settings, tools, system, messages, stored_history, is_fixed, max_output } =
            api.layout(path, Json(&rest).object()?)?;
        let place = |json: &Json<'_>| match span_of(json.0, &rest) {
            span if span.start < gap.start => span,
            span => span.start + gap.len()..span.end + gap.len(),
        };
        if repeated.first().is_some_and(|first| messages.first().map(place) != Some(first.span.clone())) {
            return Err(Unreadable("its messages are not where they were"));
        }
        let after_first_message = tools.len() + system.len() + messages.len().min(1);
        let mut elements = Vec::new();
        for (section, list) in
            [(Section::Tools, tools), (Section::System, system), (Section::Messages, messages)]
        {
            for json in list {
                elements.push(Placed {
                    section,
                    span: place(&json),
                    element: self.element(api, section, json.0)?,
                });
            }
        }
        elements.splice(after_first_message..after_first_message, skipped.iter().cloned());
        let settings = settings.0.iter().filter_map(|(name, value)| {
            let name =
                name.parse::<String>().ok().filter(|name| !IDENTIFYING_FIELDS.contains(&name.as_str()))?;
            Some((name, value.0.to_owned()))
        });
        Ok(Request {
            items: Vec::new(),
            settings: settings.collect(),
            hosts: self.hosts.clone(),
            api,
            model,
            stored_history,
            max_output,
            is_fixed,
            elements,
        })
    }

    fn element(
        &mut self,
        api: &'static dyn Api,
        section: Section,
        json: &str,
    ) -> Result<Arc<Element>, Unreadable> {
        let key = (api.facts().name, section, xxh3_128(json.as_bytes()));
        if let Some(element) = self.recent.get(&key) {
            return Ok(element.clone());
        }
        let element = match self.older.remove(&key) {
            Some(element) => element,
            // A repair replaces escapes with others of the same length, so the spans hold for the original.
            None => {
                let mut element = read_element(api, section, &repair(json.as_bytes()))?;
                conventions::apply(&self.hosts, &mut element);
                element.into()
            }
        };
        if self.recent_bytes > REMEMBERED_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += json.len() + size_of::<Element>() + size_of_val(&element.blocks[..]);
        self.recent.insert(key, element.clone());
        Ok(element)
    }
}

fn read_element(api: &dyn Api, section: Section, json: &str) -> Result<Element, Unreadable> {
    let mut element = Element::new(Role::System);
    match section {
        Section::Tools => element.push_tools(Json(json), None)?,
        Section::System => element.push_parts(Some(Json(json)), json, Content::opaque)?,
        _ => element = api.read_message(json)?,
    }
    if element.role == Role::Assistant && element.blocks.is_empty() {
        // It holds a signature at most, and leaves with the rest of its reply.
        element.push(None, Content::Reasoning(String::new()));
    }
    element.cache_marks = cache_marks::find(json);
    element.blocks.shrink_to_fit();
    Ok(element)
}

impl Request {
    pub(crate) fn content(&self, Place { element, block }: Place) -> &Content {
        &self.elements[element].element.blocks[block].content
    }

    /// Its tools.
    pub fn tools(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.items.iter().filter_map(|item| match self.content(item.first()) {
            Content::Tool(tool) => Some(tool),
            _ => None,
        })
    }

    /// The texts that the host has written itself, in order.
    pub fn host_texts(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| match self.content(item.first()) {
            Content::Text { text, .. } if item.kind == ItemKind::System => Some(text.as_str()),
            _ => None,
        })
    }

    /// The folder that the host says it works in, if it says so.
    pub fn folder(&self) -> Option<&str> {
        self.host_texts().find_map(|text| conventions::folder_in(&self.hosts, text))
    }

    /// Every text in it that the host or a tool wrote, or the user.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let others = self.elements.iter().filter(|placed| placed.element.role != Role::Assistant);
        others.flat_map(|placed| &placed.element.blocks).flat_map(|block| match &block.content {
            Content::Text { text, .. } => [text, ""],
            Content::Result(output) => [output.text.as_str(), &output.reminders],
            _ => ["", ""],
        })
    }

    /// The longest lifetime in seconds that it asks the prompt cache for; `None` if it has no cache mark.
    pub fn cache_seconds(&self) -> Option<u32> {
        let marks = self.elements.iter().flat_map(|placed| &placed.element.cache_marks);
        marks.map(|(_, seconds)| *seconds).chain(cache_marks::of_settings(&self.settings)).max()
    }

    /// Whether its body asks for one of Anthropic's betas with this in its name.
    pub fn has_beta(&self, part: &str) -> bool {
        let lists_betas = |name: &str| matches!(name, "anthropic_beta" | "additionalModelRequestFields");
        self.settings.iter().any(|(name, value)| lists_betas(name) && value.contains(part))
    }

    /// Whether messages may be added to it.
    pub fn can_take_notes(&self) -> bool {
        !self.is_fixed && self.stored_history.is_none()
    }

    /// Whether the model is to go on with a reply that has not ended. Text after the last message would end it.
    pub fn continues_reply(&self) -> bool {
        let mut turn = self.items.iter().rev().filter(|item| item.is_conversation());
        match turn.clone().next() {
            Some(last) if last.kind == ItemKind::Reply => return true,
            Some(last) if last.calls.iter().any(|(_, place)| self.content(*place).is_call_by_program()) => {
                return true;
            }
            _ => {}
        }
        // The result of a hosted call comes in a later reply if that call was made beside one of the host's tools.
        let mut answered = Vec::new();
        let places = turn
            .by_ref()
            .take_while(|item| item.kind != ItemKind::Prompt)
            .flat_map(|item| item.places.iter().rev());
        for place in places {
            if let Content::Opaque(part) = self.content(*place) {
                answered.extend(Json(part).object().ok().and_then(|part| part.string("tool_use_id")));
            }
            if let Content::Hosted(hosted) = self.content(*place) {
                answered.extend(hosted.answers.clone());
                if hosted.awaits.as_ref().is_some_and(|id| !answered.contains(id)) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether what the model has already seen may be changed or removed.
    pub fn can_edit_history(&self) -> bool {
        self.can_take_notes() && !self.elements.iter().any(|placed| placed.element.is_checkpoint)
    }

    /// Cuts this request's `body` into pieces that the next request is likely to repeat.
    pub fn pieces<'a>(&self, body: &'a str) -> Vec<&'a str> {
        let mut cuts: Vec<_> = self.elements.iter().map(|placed| placed.span.end).collect();
        // A piece begins with the comma before its element, so the first of each list needs a cut of its own.
        let lists = self.elements.chunk_by(|one, next| one.section == next.section);
        cuts.extend(lists.map(|list| list[0].span.start).chain([0, body.len()]));
        cuts.sort_unstable();
        cuts.dedup();
        cuts.array_windows().map(|&[start, end]| &body[start..end]).collect()
    }

    /// The input that adds one of its items to a context.
    pub fn input(&self, item: &Item) -> governor_core::Input {
        crate::inputs::input_for(&self.elements, item)
    }
}
