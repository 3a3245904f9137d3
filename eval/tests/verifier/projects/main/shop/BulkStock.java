package shop;

public class BulkStock extends Stock {
    public BulkStock(int count) {
        super(count);
    }
}
