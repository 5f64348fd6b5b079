//! The cases in which a check lets pass what its promise, read strictly, forbids.
//!
//! Each has the number of its promise, and one cause. It is counted only where the strict check
//! would have failed, so a count that jumps shows an allowance that hides something new.

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
pub enum Allowance {
    #[strum(to_string = "2: a record is wrong while a lasting fault hides it")]
    HiddenByLastingFault,
    #[strum(to_string = "2: an archived location's review has no location")]
    ArchivedReviewHasNoLocation,
    #[strum(to_string = "2: the only answer that showed a record was lost")]
    ShownOnlyInLostAnswer,
    #[strum(to_string = "2: a clock that was ahead left a period unavailable")]
    FuturePeriodIsUnavailable,
    #[strum(to_string = "2: status names a route not tried since it healed")]
    RouteUntriedSinceItHealed,
    #[strum(to_string = "2: status omits a page that is no longer asked for")]
    FailingPageLeftBehind,
    #[strum(to_string = "2: status no longer names a call that is not needed")]
    FailingCallMadeUpFor,
    #[strum(to_string = "4: a webhook that a wrong clock dated is or is not the note")]
    MisdatedNote,
    #[strum(to_string = "5: a wrong clock began a window of the budget too soon")]
    WindowOfWrongClock,
    #[strum(to_string = "5: a jump of the clock ended a 429's wait")]
    LeapEndsWaitOf429,
    #[strum(to_string = "6: a replayed delivery is not put on the bus")]
    ReplayIsNotOnTheBus,
    #[strum(to_string = "6: a claim stands because REST refused its read")]
    ClaimStandsAfterRefusal,
    #[strum(to_string = "6: a connection and its account were read apart")]
    ConnectionFollowsAccount,
    #[strum(to_string = "6: a jump of the clock ended the wait for the API's lag")]
    LeapEndsWaitForLag,
    #[strum(to_string = "7: a silent step looks like an announced one")]
    SilentStepLooksAnnounced,
    #[strum(to_string = "7: an announced step looks like a silent one")]
    AnnouncedStepLooksSilent,
    #[strum(to_string = "7: a record went at about the same time as its parent")]
    WentWithParent,
    #[strum(to_string = "7: a backdated review filled a period with no snapshot")]
    ReviewCameAfterSnapshotWasDue,
    #[strum(to_string = "7: a location was archived when its snapshot was due")]
    ArchivedWhenSnapshotWasDue,
    #[strum(to_string = "7: an archiving that no read saw hid a record")]
    ArchivedUnnoticed,
    #[strum(to_string = "7: stray refusals hid a listing from the import")]
    ListingHiddenByRefusals,
    #[strum(to_string = "7: a jump of the clock had an event's last read made too soon")]
    LeapEndsWaitToSettle,
    #[strum(to_string = "7: a rating out of ten came before the scale was known")]
    RatingScaleUnknown,
    #[strum(to_string = "8: the stream keeps an entry dated before the feed began")]
    BackdatedEntryIsNotAbandoned,
    #[strum(to_string = "9: a snapshot is not rebuilt where no timeline gave its averages")]
    SnapshotLacksFigure,
    #[strum(
        to_string = "9: a lost event is put down to a like one that came, and that no read had shown"
    )]
    PutDownToEarlierEvent,
}
