//! What a made-up agent and its host can do.

use std::ops::Range;

use proptest::bool::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::input::{Ability, Mode, Rejected, Role};

/// The one model that binds its reasoning to the history.
pub(super) const BINDING_MODEL: &str = "claude-opus-5-5";
const MODELS: [&str; 4] = ["gpt-5", "gpt-5-mini", "claude-sonnet-4-5", BINDING_MODEL];

#[derive(Debug, Clone)]
pub(super) struct Host {
    pub can: Vec<Ability>,
    pub mode: Mode,
    /// It numbers the lines of a read, and recalls through the shell.
    pub numbers_lines: bool,
    pub model: &'static str,
    pub window: Option<u64>,
    /// Another name for one of the files.
    pub kept_path: Option<String>,
    /// Another name for the tool that no policy knows.
    pub kept_tool: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) enum Move {
    /// A request, whose reply makes these calls.
    Calls(Vec<Call>),
    /// The last reply's calls once more, under the same ids if the flag is set.
    Again(bool),
    Prompt {
        pause_seconds: i64,
    },
    /// A reply with no call ends the turn, and a new prompt follows.
    NextTurn {
        pause_seconds: i64,
        has_image: bool,
    },
    /// A reply in which the provider has run a call itself. If the flag is set, the next request goes on with that reply.
    Hosted(bool),
    /// A message of a kind that no code knows, which is paired with an earlier item.
    Unknown(Role, Index),
    /// The provider rejects a request.
    Reject(Rejected),
    /// The host adds a reminder.
    Remind,
    Switch(&'static str),
    Compact {
        keep: usize,
    },
    Drop(Index),
    /// If the flag is set, the edits for the next request stay.
    Rewind(Index, bool),
    /// The host did not apply a recent replacement, nor the steer note, nor perhaps the outline.
    Ignore {
        back: usize,
        outline: bool,
    },
    Resume(Mode),
}

#[derive(Debug, Clone)]
pub(super) enum Call {
    Read {
        file: usize,
        lines: Range<usize>,
    },
    Edit {
        file: usize,
        line: usize,
    },
    Write {
        file: usize,
    },
    Shell {
        output: Output,
        file: usize,
        fails: bool,
    },
    Store {
        command: &'static str,
        record: usize,
    },
    Image,
    /// A tool whose result must stay, at least for a while, and which shows this file.
    Lasting {
        tool: &'static str,
        file: usize,
    },
    /// The user refuses a command, and says why.
    Refused {
        file: usize,
    },
    Recall {
        file: usize,
    },
    /// A tool that no policy knows, with any text.
    Fetch(String),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Output {
    Cat,
    Grep,
    Diff,
    Tests,
    Progress,
    OneLine,
    EqualLines,
}

pub(super) const FILES: usize = 5;

pub(super) fn hosts() -> impl Strategy<Value = Host> {
    let abilities = [
        Ability::Replace,
        Ability::Evict,
        Ability::Steer,
        Ability::Compact,
        Ability::Recall,
        Ability::Condense,
        Ability::CondenseInTurn,
        Ability::Restore,
    ];
    let can = proptest::array::uniform8(weighted(0.9)).prop_map(move |has| {
        abilities.into_iter().zip(has).filter_map(|(can, has)| has.then_some(can)).collect()
    });
    let window = select(&[None, Some(0), Some(20_000), Some(200_000), Some(200_000)][..]);
    (can, modes(), weighted(0.3), select(&MODELS[..]), window).prop_map(
        |(can, mode, numbers_lines, model, window)| Host {
            can,
            mode,
            numbers_lines,
            model,
            window,
            kept_path: None,
            kept_tool: None,
        },
    )
}

/// Hosts under `governor run`, in whose projects a file and a tool have one of these names.
pub(super) fn proxied_hosts(paths: Vec<String>, tools: Vec<String>) -> impl Strategy<Value = Host> {
    let one_of = |names: Vec<String>| {
        any::<Index>().prop_map(move |index| names.get(index.index(names.len().max(1))).cloned())
    };
    // A small window makes a short session condense under any policy that allows it.
    let window = select(&[30_000, 60_000, 200_000][..]);
    (hosts(), window, one_of(paths), one_of(tools)).prop_map(|(host, window, kept_path, kept_tool)| Host {
        can: Ability::OF_PROXY.into_iter().chain([Ability::Restore]).collect(),
        mode: Mode::Govern,
        window: Some(window),
        kept_path,
        kept_tool,
        ..host
    })
}

fn modes() -> impl Strategy<Value = Mode> {
    prop_oneof![4 => Just(Mode::Govern), 1 => Just(Mode::Shadow)]
}

pub(super) fn moves() -> impl Strategy<Value = Move> {
    prop_oneof![
        28 => proptest::collection::vec(calls(), 1..3).prop_map(Move::Calls),
        3 => weighted(0.3).prop_map(Move::Again),
        3 => select(&[-60, 5, 400, 90_000][..]).prop_map(|pause_seconds| Move::Prompt { pause_seconds }),
        6 => (select(&[5, 90_000][..]), weighted(0.15))
            .prop_map(|(pause_seconds, has_image)| Move::NextTurn { pause_seconds, has_image }),
        1 => Just(Move::Remind),
        1 => select(&MODELS[..]).prop_map(Move::Switch),
        1 => (0..12_usize).prop_map(|keep| Move::Compact { keep }),
        1 => any::<Index>().prop_map(Move::Drop),
        1 => any::<(Index, bool)>().prop_map(|(item, keep_edits)| Move::Rewind(item, keep_edits)),
        2 => weighted(0.3).prop_map(Move::Hosted),
        1 => (select(&[Role::Assistant, Role::System][..]), any::<Index>()).prop_map(|(role, item)| Move::Unknown(role, item)),
        1 => (weighted(0.3), weighted(0.2), weighted(0.2)).prop_map(|(too_long, server_error, stale_reasoning)| {
            Move::Reject(Rejected { too_long, server_error, stale_reasoning })
        }),
        1 => (0..8_usize, weighted(0.5)).prop_map(|(back, outline)| Move::Ignore { back, outline }),
        1 => modes().prop_map(Move::Resume),
    ]
}

/// The proxy gives each call a name of its own, and applies every edit.
pub(super) fn moves_behind_proxy() -> impl Strategy<Value = Move> {
    moves().prop_map(|made| match made {
        Move::Again(_) | Move::Ignore { .. } => Move::Again(false),
        other => other,
    })
}

fn calls() -> impl Strategy<Value = Call> {
    use Output::{Cat, Diff, EqualLines, Grep, OneLine, Progress, Tests};
    let output = select(&[Cat, Grep, Diff, Tests, Progress, OneLine, EqualLines][..]);
    let lines =
        prop_oneof![Just(0..usize::MAX), (0..60_usize, 0..80_usize).prop_map(|(at, len)| at..at + len)];
    prop_oneof![
        8 => (0..FILES, lines).prop_map(|(file, lines)| Call::Read { file, lines }),
        7 => (output, 0..FILES, weighted(0.15)).prop_map(|(output, file, fails)| Call::Shell { output, file, fails }),
        3 => (0..FILES, 0..40_usize).prop_map(|(file, line)| Call::Edit { file, line }),
        1 => (0..FILES).prop_map(|file| Call::Write { file }),
        2 => (select(&["read", "read", "list", "update"][..]), 0..3_usize)
            .prop_map(|(command, record)| Call::Store { command, record }),
        1 => Just(Call::Image),
        2 => (select(&["question", "skill", "todowrite", "task"][..]), 0..FILES)
            .prop_map(|(tool, file)| Call::Lasting { tool, file }),
        1 => (0..FILES).prop_map(|file| Call::Refused { file }),
        1 => (0..FILES).prop_map(|file| Call::Recall { file }),
        1 => proptest::collection::vec(any::<char>(), 0..300).prop_map(|text| Call::Fetch(text.into_iter().collect())),
    ]
}
