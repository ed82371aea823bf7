package private

import "context"

// CheckInstalled says why a first [Start] would find no PostgreSQL to run.
func CheckInstalled(ctx context.Context) error {
	_, err := findBinaries(ctx, binaryFolders(), 0, nil)
	return err
}
