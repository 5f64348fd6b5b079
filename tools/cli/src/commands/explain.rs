//! `explain`: everything that happened to one record, in order.

use anyhow::{Result, ensure};
use mirror_query::Columns;

use crate::args::RecordArgs;

pub(crate) async fn run(args: RecordArgs) -> Result<()> {
    let key = args.key.parse()?;
    let account = args.target.open().await?;
    account.catch_up().await?;
    let steps = account.queries.timeline(&key).await?;
    ensure!(
        !steps.is_empty(),
        "the mirror has no {key}, and no webhook of the last 30 days names it. Either the id is wrong, \
         or its webhook was lost and no sweep has found it yet: `sync {key} --wait` asks the vendor now, \
         and `status` shows the sweeps"
    );
    let columns = Columns::from_names("time step summary detail", "time step summary");
    args.output.print_all(columns, &steps)
}
