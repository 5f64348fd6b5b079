CREATE TABLE "mirror_cursor" ("account" TEXT NOT NULL, "cursor" TEXT NOT NULL, "copying" TEXT, "field_count" INTEGER NOT NULL, "mirror_id" TEXT, PRIMARY KEY ("account"), CONSTRAINT made_by_listings_mirror CHECK (account <> ''));
INSERT INTO "mirror_cursor" VALUES('default','0-0-ff-000000000000',NULL,145,'5f0c1d7e9a3b48c2b6e4d8f01a2c3e57');
CREATE TABLE mirror_erasures_to_vacuum (noted);
INSERT INTO mirror_erasures_to_vacuum VALUES (1);
