//! One Parquet file. Its footer says which rows of which sessions it holds, so an export needs no other record.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::columns::Column;
use super::partition::{Run, Table};
use super::rows::{Owner, Row};
use super::value::Value;
use crate::Label;

const FOOTER_KEY: &str = "governor.runs";

/// The content of a file.
pub(super) struct Content {
    pub runs: Vec<Run>,
    columns: Vec<Column>,
}

/// The columns that are the same in all rows of one run of the export.
#[derive(Clone, Copy)]
pub(super) struct Constants<'a> {
    pub journal: &'a str,
    pub labels: &'a [Label],
}

impl<'a> Constants<'a> {
    fn columns(self, owner: Owner<'_>, row: &Row, mut put: impl FnMut(&'a str, Value<'_>)) {
        put("journal", self.journal.into());
        owner.columns(&mut |name, value| put(name, value));
        row.columns(&mut |name, value| put(name, value));
        for label in self.labels.iter() {
            put(&label.name, label.value.as_str().into());
        }
    }

    pub(super) fn column_names(self, table: Table) -> Vec<&'a str> {
        let mut names = Vec::new();
        self.columns(Owner::default(), &Row::example(table), |name, _| names.push(name));
        names
    }
}

impl Content {
    pub(super) fn empty(table: Table, constants: Constants<'_>) -> Self {
        let mut columns = Vec::new();
        constants.columns(Owner::default(), &Row::example(table), |name, value| {
            columns.push(Column::new(name, &value));
        });
        Self { runs: Vec::new(), columns }
    }

    /// Adds a run, and returns about how much memory it takes.
    pub(super) fn push(
        &mut self,
        run: Run,
        constants: Constants<'_>,
        owner: Owner<'_>,
        rows: &[Row],
    ) -> usize {
        let mut bytes = 0;
        for row in rows {
            let mut columns = self.columns.iter_mut();
            constants.columns(owner, row, |_, value| bytes += columns.next().map_or(0, |it| it.push(value)));
        }
        self.runs.push(run);
        bytes
    }

    /// The content of a file, without the runs that are not to be kept.
    pub(super) fn read(path: &Path, keep: impl Fn(&Run) -> bool) -> Result<Self> {
        let mut runs = read_runs(path)?;
        let rows: Vec<_> = runs.iter().flat_map(|run| std::iter::repeat_n(keep(run), run.rows)).collect();
        runs.retain(keep);
        let reader = SerializedFileReader::new(File::open(path)?)?;
        let fields = reader.metadata().file_metadata().schema().get_fields();
        let group = reader.get_row_group(0)?;
        let read = |(index, field)| Column::read(Arc::clone(field), group.get_column_reader(index)?, &rows);
        Ok(Self { runs, columns: fields.iter().enumerate().map(read).collect::<Result<_>>()? })
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let fields = self.columns.iter().map(|column| Arc::clone(&column.field)).collect();
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let runs = serde_json::to_string(&self.runs).expect("a run has only string keys");
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            // Readers skip by the day's folder, and a file is too small for statistics to repay their size.
            .set_statistics_enabled(EnabledStatistics::None)
            .set_key_value_metadata(Some(vec![KeyValue::new(FOOTER_KEY.to_owned(), runs)]));
        let mut writer =
            SerializedFileWriter::new(File::create(path)?, schema.into(), properties.build().into())?;
        if !self.runs.is_empty() {
            let mut group = writer.next_row_group()?;
            for column in &self.columns {
                column.write(group.next_column()?.expect("the schema was made of these columns"))?;
            }
            group.close()?;
        }
        Ok(writer.into_inner()?.sync_data()?)
    }
}

pub(super) fn read_runs(path: &Path) -> Result<Vec<Run>> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?)?;
    let mut pairs = metadata.file_metadata().key_value_metadata().into_iter().flatten();
    let json = pairs.find(|pair| pair.key == FOOTER_KEY).and_then(|pair| pair.value.as_deref());
    json.and_then(|json| serde_json::from_str(json).ok())
        .ok_or_else(|| ParquetError::General("another program has rewritten it".to_owned()))
}
