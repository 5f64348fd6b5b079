//! The calls a day that the vendor's suggested schedule takes. It has none for Social.

/// Connected accounts come one or two to every twenty locations.
const LOCATIONS_PER_ACCOUNT: f64 = 10.0;

pub(crate) struct Account {
    pub(crate) locations: f64,
    pub(crate) reviews_per_location: f64,
    pub(crate) page_size: f64,
    pub(crate) events: f64,
}

impl Account {
    fn pages(&self, items: f64) -> f64 {
        (items / self.page_size).ceil()
    }

    /// Each location's routes at the suggested intervals, and one read for each event. Its two
    /// post lists are read `post_reads` times a day.
    pub(crate) fn per_location(&self, post_reads: f64) -> f64 {
        let reviews = 96.0 + self.pages(self.reviews_per_location);
        self.without_reviews(post_reads) + self.locations * reviews
    }

    /// The same with reviews through the rollup, which leaves replies unread, and posts daily.
    pub(crate) fn account_wide(&self) -> f64 {
        self.without_reviews(1.0) + 96.0 + self.pages(self.locations * self.reviews_per_location)
    }

    fn without_reviews(&self, post_reads: f64) -> f64 {
        let accounts = self.locations / LOCATIONS_PER_ACCOUNT;
        let hourly_lists = self.pages(self.locations) + self.pages(accounts);
        let (listings, posts, stats) = (2.0, 2.0 * post_reads, 1.0 + 1.0 / 7.0);
        24.0 * hourly_lists + self.locations * (listings + posts + stats) + self.events
    }
}
