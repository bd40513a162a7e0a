//! Masking secrets in what is made to be shared: pages, bundles and exports with text.

use governor_engine::{Bundle, Masking};
use governor_secrets::Secrets;

use crate::failure::Outcome;
use crate::format::count;

#[derive(clap::Args)]
pub(crate) struct SharingArgs {
    /// Do not mask keys and passwords
    #[arg(long)]
    keep_secrets: bool,
}

impl SharingArgs {
    /// What masks the secrets, unless the user keeps them.
    pub(crate) fn secrets(&self) -> Option<Secrets> {
        (!self.keep_secrets).then(Secrets::default)
    }

    /// The bundles as they are to be written.
    pub(crate) fn mask(&self, bundles: Vec<Bundle>) -> Outcome<Vec<Bundle>> {
        let Some(mut secrets) = self.secrets() else { return Ok(bundles) };
        for text in bundles.iter().flat_map(Bundle::texts) {
            secrets.learn(text);
        }
        let mut masking = Masking::default();
        let masked = bundles.into_iter().map(|bundle| masking.apply(bundle, |text| secrets.mask(text)));
        let masked = masked.collect::<Result<_, _>>()?;
        tell_of_masked(secrets.masked());
        Ok(masked)
    }
}

pub(crate) fn tell_of_masked(secrets: usize) {
    if secrets > 0 {
        tell!("note: masked {}; --keep-secrets keeps them", count(secrets, "secret"));
    }
}
