package persistence

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// UsersByEmail returns the users of a tenant who have one of some emails, in any case.
func UsersByEmail(ctx context.Context, src Source, tenant access.ID, emails []string) ([]access.User, error) {
	return collect(ctx, src, pgx.RowToStructByPos[access.User], `
		SELECT u.* FROM (SELECT DISTINCT lower(unnest($2::text[]))) AS wanted(email), LATERAL (
			SELECT `+Users.columns+` FROM users
			WHERE lower(email) = wanted.email AND email <> '' AND (tenant_id = $1 AND deleted_at IS NULL) IS TRUE OFFSET 0) u
		ORDER BY u.id`, tenant, emails)
}

// UsersWithSimilarSubject returns, for each of some subject ids, the oldest user whose own differs at most in case or in zeros in front.
func UsersWithSimilarSubject(ctx context.Context, src Source, tenant access.ID, subjects []string) (map[string]access.User, error) {
	type match struct {
		Subject string
		access.User
	}
	matches, err := collect(ctx, src, pgx.RowToStructByPos[match], `
		SELECT wanted.subject, u.* FROM unnest($2::text[]) AS wanted(subject), LATERAL (
			SELECT `+Users.columns+` FROM users
			WHERE ltrim(lower(external_subject_id), '0') = ltrim(lower(wanted.subject), '0') AND external_subject_id <> ''
				AND (tenant_id = $1) IS TRUE OFFSET 0) u
		ORDER BY u.id DESC`, tenant, subjects)
	users := make(map[string]access.User, len(matches))
	for _, m := range matches {
		users[m.Subject] = m.User
	}
	return users, err
}

// RightsNaming returns the rights in scope that may name one of some credentials,
// as [Naming] has it, and that have not ended or that a person revoked.
func RightsNaming(ctx context.Context, src Source, scope access.Scope, tenant access.ID, credentials []access.Credential, now time.Time) ([]access.Right, error) {
	s := Rights.selection(scope, []Filter{Naming(credentials...), InTenant(tenant)})
	s.check("valid_to > ? AND (live OR status = 'revoked' AND by_person AND superseded_by IS NULL)", now)
	sql := s.sql(Rights.columns, "rights", "", 0)
	return collect(ctx, src, pgx.RowToStructByPos[access.Right], sql, s.args...)
}

// UsersBooking is a booking that a user holds or held.
type UsersBooking struct {
	User       access.ID
	ExternalID string
}

// BookingsOfUsers returns the bookings that some users have had in a zone that was
// read in the caller's scope, and whose external ids match a regular expression.
func BookingsOfUsers(ctx context.Context, src Source, zone access.ID, users []access.ID, pattern string) ([]UsersBooking, error) {
	return collect(ctx, src, pgx.RowToStructByPos[UsersBooking], `
		SELECT DISTINCT user_id, external_id FROM rights WHERE user_id = ANY($2) AND (zone_id = $1 AND external_id ~ $3) IS TRUE`,
		zone, users, pattern)
}

// Heads returns the latest revision of each of some bookings, in a zone that was read in the caller's scope.
func Heads(ctx context.Context, src Source, zone access.ID, externalIDs []string) ([]*access.Right, error) {
	return latestRevisions(ctx, src, slices.Repeat([]access.ID{zone}, len(externalIDs)), externalIDs)
}
