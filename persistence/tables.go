package persistence

import "wardn/access"

// The tables. Each noun is the word that a caller knows the row by.
var (
	Tenants = newTable[access.Tenant](tableSpec{
		name: "tenants", noun: "tenant", owner: ownership{tenant: "id"},
		columns: "id, name, description, created_at",
	})
	Zones = newTable[access.Zone](tableSpec{
		name: "zones", noun: "zone", owner: ownership{tenant: "tenant_id", zone: "id"}, soft: true,
		columns: "id, tenant_id, name, description, external_site_id, timezone, created_at",
	})
	Cabinets = newTable[access.Cabinet](tableSpec{
		name: "cabinets", noun: "device", owner: ofZone, soft: true,
		columns: "id, tenant_id, zone_id, name, description, created_at",
	})
	Doors = newTable[access.Door](tableSpec{
		name: "doors", noun: "door", owner: ofZone, soft: true,
		columns: "id, tenant_id, zone_id, cabinet_id, name, description, mode, strike_seconds, held_seconds, unlock_schedule_id, created_at",
	})
	Readers = newTable[access.Reader](tableSpec{
		name: "readers", noun: "identification device", owner: ofZone,
		columns: "id, tenant_id, zone_id, door_id, name, type, direction, overstay, created_at",
	})
	DoorGroups = newTable[access.DoorGroup](tableSpec{
		name: "door_groups", noun: "door group", owner: ofZone, soft: true,
		columns: "id, tenant_id, zone_id, name, description, door_ids, created_at",
	})
	Links = newTable[access.Link](tableSpec{
		name: "links", noun: "link", owner: ofZone,
		columns: "id, tenant_id, zone_id, cabinet_id, label, url, created_at",
	})
	Documents = newTable[access.Document](tableSpec{
		name: "documents", noun: "document", owner: ofZone,
		columns: "id, tenant_id, zone_id, cabinet_id, title, filename, size, sha256, created_at",
	})
	Firmware = newTable[access.Firmware](tableSpec{
		name: "firmware", noun: "firmware", owner: ofInstallation, newestFirst: true,
		columns: "id, version, notes, size, sha256, signature, created_at",
	})
	Users = newTable[access.User](tableSpec{
		name: "users", noun: "user", owner: ownership{tenant: "tenant_id", users: true}, soft: true,
		columns: "id, tenant_id, email, full_name, description, external_subject_id, created_by, created_at",
	})
	Keys = newTable[access.APIKey](tableSpec{
		name: "api_keys", noun: "API key", owner: ofTenant,
		columns: "id, tenant_id, zone_ids, permissions, name, prefix, hash, rate_limit, parent_id, member_id, expires_at, revoked_at, created_at",
	})
	Accounts = newTable[access.Account](tableSpec{
		name: "accounts", noun: "account", owner: ofInstallation,
		columns: "id, email, name, role, password_hash, disabled, created_at",
	})
	Assignments = newTable[access.Assignment](tableSpec{
		name: "assignments", noun: "assignment", owner: ofTenant,
		columns: "id, account_id, tenant_id, zone_ids, permissions, created_at",
	})
	Secrets = newTable[access.Secret](tableSpec{
		name: "secrets", noun: "token", owner: ofInstallation,
		columns: "id, kind, hash, subject_id, name, expires_at, created_at",
	})
	Enrolments = newTable[access.Enrolment](tableSpec{
		name: "enrolments", noun: "enrolment", owner: ofZone, newestFirst: true,
		columns: "id, tenant_id, zone_id, cabinet_id, public_key, token_id, revoked_at, created_at",
	})
	Operations = newTable[access.Operation](tableSpec{
		name: "operations", noun: "operation", owner: ofZone, newestFirst: true,
		columns: "id, tenant_id, zone_id, cabinet_id, target_id, action, requested_by, status, reason, detail, finished_at, created_at",
	})
	Rollouts = newTable[access.Rollout](tableSpec{
		name: "rollouts", noun: "rollout", owner: ofInstallation, newestFirst: true,
		columns: "id, version, status, stages, stage, max_failure_percent, concurrency, forgiven, finished_at, created_at",
	})
	RolloutTargets = newTable[access.RolloutTarget](tableSpec{
		name: "rollout_targets", noun: "device", owner: ofInstallation,
		columns: "id, rollout_id, status, operation_id, reason",
	})
	Journal = newTable[access.JournalEntry](tableSpec{
		name: "journal", noun: "journal entry", owner: ofZone, newestFirst: true,
		columns: "id, tenant_id, zone_id, cabinet_id, level, kind, message, operation_id, occurred_at",
	})
	Alerts = newTable[access.Alert](tableSpec{
		name: "alerts", noun: "alert", owner: ofZone, newestFirst: true,
		columns: "id, tenant_id, zone_id, cabinet_id, kind, subject_id, message, cabinets, part_of, raised_at, cleared_at, acknowledged_at, acknowledged_by, firmware",
	})
	Audit = newTable[access.AuditEntry](tableSpec{
		name: "control_plane_audit_logs", noun: "audit entry", owner: ofZone, newestFirst: true,
		columns: "id, tenant_id, zone_id, caller_kind, caller_id, caller_name, action, path, target_id, payload::json, status, address, trace_id, created_at",
	})
	receipts = newTable[access.Receipt](tableSpec{
		name:    "receipts",
		columns: "caller_id, key, fingerprint, tenant_id, zone_id, user_id, status, location, body, created_at",
	})
)
