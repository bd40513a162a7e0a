//! Looking a model up.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use governor_core::ModelProfile;
use governor_core::input::Seller;
use parking_lot::RwLock;
use xxhash_rust::xxh3::xxh3_64;

use crate::family::Family;
use crate::file::ModelFile;
use crate::{FileError, Model, ModelSettings, SettingsTable, list, name};

type ModelsByName = HashMap<String, Model>;

/// All known models: those that are built in, and those of the user's files. A clone is cheap.
#[derive(Debug, Clone, Default)]
pub struct Catalogue {
    /// The first file that states something wins.
    files: Vec<Arc<ModelFile>>,
    /// A hash of their texts.
    fingerprint: u64,
    /// The models that have answered to names which say nothing, such as those of a company's deployments.
    aliases: Arc<RwLock<HashMap<String, String>>>,
    /// A report asks for the same few models millions of times.
    found: Arc<RwLock<HashMap<Option<Seller>, ModelsByName>>>,
}

impl Catalogue {
    /// Lays a file over the catalogue. It is a table of [`ModelSettings`] by a part of the model's name, in TOML or
    /// JSON, or the `data.json` of the genai-prices project.
    pub fn with_file(mut self, text: &str) -> Result<Self, FileError> {
        self.files.insert(0, Arc::new(ModelFile::parse(text)?));
        let mut hasher = DefaultHasher::new();
        (self.fingerprint, text).hash(&mut hasher);
        Ok(Self { files: self.files, fingerprint: hasher.finish(), ..Self::default() })
    }

    /// A number that differs between two catalogues with different prices.
    pub fn fingerprint(&self) -> u64 {
        static OF_BUILT_IN: LazyLock<u64> = LazyLock::new(|| xxh3_64(crate::list::BUILT_IN.as_bytes()));
        self.fingerprint ^ *OF_BUILT_IN
    }

    /// What the rules need to know of a model. An unknown one gets [`ModelProfile::default`].
    pub fn profile(&self, model: &str) -> ModelProfile {
        self.model(model).profile()
    }

    /// All that is known of a model, by any spelling of its name.
    pub fn model(&self, model: &str) -> Model {
        self.model_from(model, None)
    }

    /// The same at the prices of a seller, or with `None` of its maker.
    pub fn model_from(&self, model: &str, seller: Option<Seller>) -> Model {
        if let Some(found) = self.found.read().get(&seller).and_then(|models| models.get(model)) {
            return found.clone();
        }
        let found = self.look_up(model, seller);
        self.found.write().entry(seller).or_default().insert(model.to_owned(), found.clone());
        found
    }

    /// Notes that this model has answered to `alias`. It holds for every clone of the catalogue.
    pub fn learn_alias(&self, alias: &str, model: &str) {
        if self.aliases.write().insert(alias.to_owned(), model.to_owned()).as_deref() != Some(model) {
            self.found.write().values_mut().for_each(|models| _ = models.remove(alias));
        }
    }

    /// The model that has answered to this name, if that was noted.
    pub fn model_behind(&self, alias: &str) -> Option<String> {
        self.aliases.read().get(alias).cloned()
    }

    /// Whether the file that was added last is empty.
    pub fn last_file_is_empty(&self) -> bool {
        matches!(self.files.first().map(Arc::as_ref), Some(ModelFile::Table(table)) if *table == SettingsTable::default())
    }

    /// The tables of the file that was added last that fit none of these models, which suggests a misspelling.
    pub fn unmatched_tables<'a>(&self, models: impl IntoIterator<Item = &'a str>) -> Vec<&str> {
        match self.files.first().map(Arc::as_ref) {
            Some(ModelFile::Table(table)) => table.unmatched(models),
            _ => Vec::new(),
        }
    }

    fn look_up(&self, model: &str, seller: Option<Seller>) -> Model {
        let real = self.model_behind(model).unwrap_or_else(|| model.to_owned());
        let name = name::with_version_last(name::normalised(&real));
        let spellings = name::spellings(&name);
        let mut settings = ModelSettings::default();
        let mut found = None;
        for file in &self.files {
            match file.as_ref() {
                ModelFile::Table(table) => settings = settings.or(table.get(model)).or(table.get(&real)),
                ModelFile::List(models) => {
                    found = found.or_else(|| list::find(models.iter(), spellings, seller))
                }
            }
        }
        let found = found.or_else(|| list::find(list::built_in(), spellings, seller));
        let [bare, ..] = spellings;
        let mut family = Family(bare).settings();
        // Bedrock's entries for some of OpenAI's models leave out the window, which is the same there.
        let at_maker = || self.model(bare.strip_prefix("openai-")?).listing?.context_window;
        if found.as_ref().is_some_and(|found| found.listing.context_window.is_none()) {
            family.window = at_maker();
        }
        Model {
            name: bare.into(),
            has_list_price: found.as_ref().is_some_and(|found| found.is_right_price),
            listing: found.map(|found| Arc::new(found.listing)),
            settings: settings.or(family),
        }
    }
}
